#pragma once
#include <vector>

#include "graph.h"

namespace hone {

/// One load, by a definition, of another's tensor. Definitions are positions in the graph.
struct Read {
  size_t reader;
  size_t producer;
  bool is_elementwise;  // each element once, for one element of the reader
  bool is_once;         // each element once, perhaps within a reduction
  bool divides;
  int occurrences;  // in the reader's formula
};

/// A definition's place among the others.
struct Flow {
  std::vector<Read> inputs;
  std::vector<Read> uses;
  size_t depth = 0;  // as in `Graph::depths`
  bool is_constant = false;
  bool reads_constant = false;
};

/// The flow of each definition.
std::vector<Flow> trace_dataflow(const Graph& graph);

}  // namespace hone
