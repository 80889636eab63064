#pragma once

// The syntax of Prometheus's text format.

#include <cmath>

#include "model/text.hpp"
#include "model/window.hpp"

namespace gpuvet::present {

// Written once for a device, and copied into each of its series.
class Labels {
 public:
  // To Prometheus an empty value is no label, so it is left out.
  template <class Value>
  Labels& add(std::string_view name, const Value& value) {
    if constexpr (requires { value.has_value(); }) {
      if (value) add(name, *value);
    } else if constexpr (std::is_enum_v<Value>) {
      append(name, name_of(value));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      append(name, value);
    } else {
      append(name, fmt::format("{}", value));
    }
    return *this;
  }

  const std::string& text() const { return text_; }

 private:
  void append(std::string_view name, std::string_view value) {
    if (value.empty()) return;
    if (text_.empty()) {
      text_ = "{";
    } else {
      text_.back() = ',';
    }
    text_.append(name).append("=\"");
    const std::string safe = printable(value);
    std::string_view rest = safe;
    for (size_t at = 0; (at = std::min(rest.find('"'), rest.find('\\'))) != std::string_view::npos;) {
      text_.append(rest.substr(0, at)).append({'\\', rest[at]});
      rest.remove_prefix(at + 1);
    }
    text_.append(rest).append("\"}");
  }

  std::string text_;
};

class MetricsWriter {
 public:
  explicit MetricsWriter(size_t expected_bytes) { text_.reserve(expected_bytes); }

  // Starts a family, which is written only if it gets a series. `help` must last until then.
  MetricsWriter& family(std::string_view name, Kind kind, std::string_view help) {
    name_ = name;
    type_ = kind == Kind::counter ? " counter\n" : " gauge\n";
    help_ = help;
    announced_ = false;
    return *this;
  }

  void add(const Labels& labels, Reading reading) {
    if (!reading.known() || !std::isfinite(reading.value)) return;
    if (!std::exchange(announced_, true)) {
      text_.append("# HELP ").append(name_).append(" ").append(help_).append("\n# TYPE ").append(name_).append(type_);
    }
    std::array<char, 32> number{' '};
    char* end = write_number(reading.value, number.data() + 1, &number.back());
    *end++ = '\n';
    text_.append(name_).append(labels.text()).append(number.data(), static_cast<size_t>(end - number.data()));
  }

  void add_flag(const Labels& labels, bool set) { add(labels, set ? 1 : 0); }

  std::string take() { return std::move(text_); }

 private:
  // Most values are whole, and those print several times faster as integers.
  static char* write_number(double value, char* first, char* last) {
    const bool whole = std::abs(value) < 1e18 && static_cast<double>(static_cast<int64_t>(value)) == value;
    return (whole ? std::to_chars(first, last, static_cast<int64_t>(value)) : std::to_chars(first, last, value)).ptr;
  }

  std::string text_, name_;
  std::string_view type_, help_;
  bool announced_ = false;
};

}  // namespace gpuvet::present
