#include "onnx/order.h"

#include <set>
#include <unordered_map>

#include "graph.h"
#include "hone/core/fail.h"

namespace hone {

std::vector<std::string> names_read(const OnnxNode& node) {
  std::vector<std::string> names = node.inputs;
  for (const auto& [attribute, graph] : node.graphs) {
    names.insert(names.end(), graph->captures.begin(), graph->captures.end());
  }
  return names;
}

void order_nodes(OnnxGraph& graph) {
  std::vector<OnnxNode>& nodes = graph.nodes;
  std::unordered_map<std::string, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) producers.emplace(output, i);
  }
  producers.erase("");

  std::set<std::string> captures;
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  std::vector<size_t> order;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : names_read(nodes[i])) {
      if (const auto producer = producers.find(name); producer != producers.end()) {
        readers[producer->second].push_back(i);
        ++awaited[i];
      } else {
        captures.insert(name);
      }
    }
    if (awaited[i] == 0) order.push_back(i);
  }
  for (size_t done = 0; done < order.size(); ++done) {
    for (const size_t reader : readers[order[done]]) {
      if (--awaited[reader] == 0) order.push_back(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (awaited[i] > 0) fail("node '{}' depends on a cycle of nodes", nodes[i].name);
  }
  nodes = permuted(nodes, order);

  for (const std::string& name : graph.outputs) {
    if (!producers.contains(name)) captures.insert(name);
  }
  for (const std::string& name : graph.parameters) captures.erase(name);
  for (const SourceConstant& constant : graph.initializers) captures.erase(constant.info.name);
  graph.captures.assign(captures.begin(), captures.end());
}

}  // namespace hone
