/* Matrix products by CBLAS. */
#include <cblas.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  int64_t batch, rows, columns;
} Strides;

typedef struct {
  int64_t batch, m, n, k;
  Strides a, b, c;
} Product;

const char* hone_call(void* const* addresses, const int64_t* numbers, void* stream) {
  (void)stream;
  const Product* p = (const Product*)numbers;
  const int64_t lda = HONE_A_ROW_MAJOR ? p->a.rows : p->a.columns;
  const int64_t ldb = HONE_B_ROW_MAJOR ? p->b.rows : p->b.columns;
  if ((p->m | p->n | p->k | lda | ldb | p->c.rows) > INT_MAX) return "too large for CBLAS";
  for (int64_t i = 0; i < p->batch; ++i) {
    cblas_sgemm(CblasRowMajor, HONE_A_ROW_MAJOR ? CblasNoTrans : CblasTrans,
                HONE_B_ROW_MAJOR ? CblasNoTrans : CblasTrans, p->m, p->n, p->k, 1,
                (const float*)addresses[0] + i * p->a.batch, lda,
                (const float*)addresses[1] + i * p->b.batch, ldb, 0,
                (float*)addresses[2] + i * p->c.batch, p->c.rows);
  }
  return NULL;
}
