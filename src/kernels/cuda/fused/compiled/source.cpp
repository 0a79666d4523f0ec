// Writes the lines of source that are a statement's own.
#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "kernels/cuda/fused/compiled/plan.h"

namespace inlay::kernels::cuda::compiled {

const char* device_code();  // made by embed.cmake

namespace {

using std::to_string;

std::string name_of(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                    std::free);
  if (name == nullptr) throw std::bad_alloc();
  return name.get();
}

std::string name_of(DType dtype) {
  return with_type(dtype, [](auto tag) { return name_of(typeid(tag)); });
}

std::string name_of(Op op) {
  std::string name;
  with_functor(op, [&](auto functor) { name = name_of(typeid(functor)); });
  return name;
}

std::string variable_of(int step) { return "step" + to_string(step); }

std::string text_of(const Form& form) {
  std::string text = "{";
  for (const int field : {form.along_rank, form.across_rank, form.shift, form.vector, form.units})
    text += to_string(field) + ", ";
  for (const bool field : {form.is_along, form.has_parts, form.is_plain_sum}) text += field ? "true, " : "false, ";
  text += "DType{" + to_string(static_cast<int>(form.out_type)) + "}, {";
  for (const Spacing spacing : form.spacing) text += "Spacing{" + to_string(static_cast<int>(spacing)) + "}, ";
  text += "}, {";
  for (const int width : form.width) text += to_string(width) + ", ";
  return text + "}}";
}

// The members of a Statement, as kernels.cuh has them.
class Members {
 public:
  explicit Members(const LoweredSteps& steps) {
    for (int index = 0; index < steps.size(); ++index) {
      const std::string type = name_of(steps[index].dtype);
      const std::string name = variable_of(index);
      body_.append("    const auto ").append(name).append(" = convert<").append(type).append(">(");
      body_.append(expression(steps[index], type, name)).append(");\n");
    }
    body_ += "    return " + variable_of(steps.size() - 1) + ";\n";
  }

  std::string text() const {
    return "  struct Inputs {\n" + inputs_ + "  };\n" +
           "  __device__ static Inputs load(const Place<Statement>& place, uint32_t ahead) {\n    return {" + loads_ +
           "};\n  }\n" +
           "  __device__ static auto value(const Inputs& inputs, int lane, const Arguments& arguments) {\n" + body_ +
           "  }\n";
  }

 private:
  std::string expression(const Step& step, const std::string& type, const std::string& name) {
    if (step.kind == Step::Kind::constant) return "constant<" + type + ">(arguments, " + to_string(constants_++) + ")";
    if (step.kind == Step::Kind::input) {
      inputs_ += "    Unit<" + type + ", form.vector> " + name + ";\n";
      loads_ += "place.load<" + to_string(operand_of(step)) + ", " + type + ">(ahead), ";
      return "inputs." + name + "[lane]";
    }
    std::string operands;
    for (const uint8_t operand : step.operands()) operands += (operands.empty() ? "" : ", ") + variable_of(operand);
    return step.kind == Step::Kind::cast ? operands : name_of(step.op) + "::apply(" + operands + ")";
  }

  std::string inputs_;
  std::string loads_;
  std::string body_;
  int constants_ = 0;
};

}  // namespace

std::string Plan::key() const {
  static_assert(std::has_unique_object_representations_v<Form>);
  struct Brief {
    Step::Kind kind;
    DType dtype;
    std::array<uint8_t, max_arity> from;
    uint8_t input;
    uint16_t op;
  };
  std::string text;
  const auto add = [&](const auto& plain) { text.append(reinterpret_cast<const char*>(&plain), sizeof plain); };
  text.reserve(64 + steps->size() * sizeof(Brief));
  add(form);
  add(steps->size());
  for (int index = 0; index < steps->size(); ++index) {
    const Step& step = (*steps)[index];
    add(Brief{step.kind, step.dtype, step.from, step.input, static_cast<uint16_t>(step.op)});
  }
  if (reducer != nullptr) text += reducer->name();
  return text;
}

std::string Plan::source() const {
  const std::string kernel = reducer != nullptr ? "reduce_values<Statement, " + name_of(*reducer) + ">"
                                                : "store_values<Statement, " + name_of(form.out_type) + ">";
  return std::string(device_code()) + "#line 1 \"statement\"\nnamespace inlay::kernels::cuda::compiled {\n" +
         "struct Statement {\n  static constexpr Form form = " + text_of(form) + ";\n" + Members(*steps).text() +
         "};\nextern \"C\" __global__ void __launch_bounds__(block_size) " + kernel_name +
         "(const __grid_constant__ Arguments arguments) {\n  " + kernel + "(arguments);\n}\n}\n";
}

}  // namespace inlay::kernels::cuda::compiled
