/* deploy MODEL.so: runs any compiled model on zeros, and prints the start of each output.
 * Without CMake: cc deploy.c -lhone_runtime */
#include <hone/runtime.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int succeeded) {
  if (succeeded) return;
  fprintf(stderr, "%s\n", hone_last_error());
  exit(1);
}

/* A tensor for `port`, so far without data. An extent that varies is 1. */
static DLTensor describe(const HonePort* port) {
  DLTensor tensor = {.device = {kDLCPU, 0}, .ndim = port->ndim, .dtype = port->dtype};
  tensor.shape = calloc(port->ndim, sizeof(int64_t));
  for (int i = 0; i < port->ndim; ++i) tensor.shape[i] = port->shape[i] < 0 ? 1 : port->shape[i];
  return tensor;
}

static size_t element_count(const DLTensor* tensor) {
  size_t count = 1;
  for (int i = 0; i < tensor->ndim; ++i) count *= tensor->shape[i];
  return count;
}

static void release(DLTensor* tensors, int count) {
  for (int i = 0; i < count; ++i) {
    free(tensors[i].data);
    free(tensors[i].shape);
  }
  free(tensors);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: deploy MODEL.so\n");
    return 2;
  }
  HoneModel* model = hone_model_load(argv[1]);
  check(model != NULL);
  /* Each calling thread needs a context of its own, and should keep it. */
  HoneContext* context = hone_context_create(model, 0);
  check(context != NULL);

  const int input_count = hone_model_input_count(model);
  DLTensor* inputs = calloc(input_count, sizeof(DLTensor));
  for (int i = 0; i < input_count; ++i) {
    inputs[i] = describe(hone_model_input(model, i));
    inputs[i].data = calloc(element_count(&inputs[i]), inputs[i].dtype.bits / 8);
  }

  /* The context owns the outputs. To supply their memory, see hone_output_shape and hone_run. */
  const DLTensor* outputs = hone_infer(context, inputs, input_count);
  check(outputs != NULL);

  for (int i = 0; i < hone_model_output_count(model); ++i) {
    const size_t count = element_count(&outputs[i]);
    const int is_f32 = outputs[i].dtype.code == kDLFloat && outputs[i].dtype.bits == 32;
    printf("%s, of %zu elements:", hone_model_output(model, i)->name, count);
    for (size_t k = 0; is_f32 && k < count && k < 4; ++k)
      printf(" %.3f", ((float*)outputs[i].data)[k]);
    printf("\n");
  }
  release(inputs, input_count);

  hone_context_free(context);
  hone_model_free(model);
  return 0;
}
