#include "html.h"

namespace hone {

std::string Html::embedded(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      escaped += fmt::format("&#{};", int{letter});
    } else if (static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t') {
      escaped += "&#xfffd;";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

}  // namespace hone
