/* Loads and runs models that Hone compiled. Link with -lhone_runtime.
 *
 * A function that fails returns null or -1, and hone_last_error() says why. Tensors are dense and
 * row-major, lie on the CPU or on the model's CUDA device, and come in the model's order. Threads
 * may share a model; a context serves one thread at a time. */
#ifndef HONE_RUNTIME_H
#define HONE_RUNTIME_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <dlpack/dlpack.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct HoneModel HoneModel;
typedef struct HoneContext HoneContext;

/* An input or output. It lasts as long as its model. */
typedef struct HonePort {
  const char* name;
  DLDataType dtype;
  int32_t ndim;
  const int64_t* shape; /* -1 for an extent that varies */
} HonePort;

/* The calling thread's latest failure. The text lasts until its next one. */
const char* hone_last_error(void);

/* Loads X.so, and X.weights from beside it. */
HoneModel* hone_model_load(const char* path);
/* The same, for the GPU with this index among those of the model's kind. */
HoneModel* hone_model_load_on(const char* path, int32_t device);
void hone_model_free(HoneModel* model);

int32_t hone_model_input_count(const HoneModel* model);
int32_t hone_model_output_count(const HoneModel* model);
const HonePort* hone_model_input(const HoneModel* model, int32_t index);
const HonePort* hone_model_output(const HoneModel* model, int32_t index);

/* The inputs that have a default, and are not among those above. */
int32_t hone_model_default_count(const HoneModel* model);
const HonePort* hone_model_default(const HoneModel* model, int32_t index);

/* With 0 threads, takes the smaller of the model's count and the cores available.
 * A context may outlive its model. */
HoneContext* hone_context_create(const HoneModel* model, int32_t threads);
void hone_context_free(HoneContext* context);

/* Later runs take `value`, whose data must last, for default `index`; with null, the model's own.
 */
int hone_replace_default(HoneContext* context, int32_t index, const DLTensor* value);

/* Writes the ndim extents that output `index` has for these inputs, whose data is not read.
 * It fails for a shape that depends on that data, or that has another rank than the port. */
int hone_output_shape(HoneContext* context, const DLTensor* inputs, int32_t input_count,
                      int32_t index, int64_t* shape);

/* One inference, into outputs that the caller allocated. Returns 0 when done. */
int hone_run(HoneContext* context, const DLTensor* inputs, int32_t input_count,
             const DLTensor* outputs, int32_t output_count);

/* One inference, of any model, into outputs that the context owns. It returns all of them. They
 * last until the next call of this function has returned, and so may be among its inputs. */
const DLTensor* hone_infer(HoneContext* context, const DLTensor* inputs, int32_t input_count);

/* One inference, into `outputs` that the caller owns, and frees with their deleters.
 * An output that appends to an input, as a decoder's cache does, has room to grow: mind its
 * strides, and do not write to it. When it comes back as that input, only what is appended costs
 * time. It may come back any number of times, and never changes. */
int hone_infer_owned(HoneContext* context, const DLTensor* inputs, int32_t input_count,
                     DLManagedTensor** outputs, int32_t output_count);

/* Whether the outputs of hone_infer_owned lie on the model's CUDA device. At first they do not. */
int hone_keep_outputs_on_device(HoneContext* context, int keep);

/* Queues later runs on a CUDA stream, which must outlast the outputs that they make. A run then
 * returns without waiting, unless the host needs something of it. With null, runs take the
 * context's own stream again, and are waited for. */
int hone_use_stream(HoneContext* context, void* stream);

/* Makes the context's current run fail before its next kernel or iteration. Any thread or signal
 * handler may call it. */
void hone_interrupt(HoneContext* context);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
