
#include "tasks/floor/plan.h"
#include "cli/options.h"
#include "cli/output.h"
#include "ops/spec.h"
#include "tasks/operator_text.h"

namespace rooftree::cli {
namespace {

ExitCode run_plan(const Arguments& arguments) {
  const Output output(arguments);
  return output.write(
      plan_operator({parse_counted_op(arguments.joined("OP")), given_place(arguments),
                     given_kernel(arguments), arguments.has("--hot")},
                    arguments.caller().progress));
}

}  // namespace

Command plan_command() {
  return {"plan",
          "Show one operator's cost, kernel, scratch and traffic; nothing runs",
          "Operators:\n" + describe_operators() +
              "\nExample:\n  rooftree plan attention tokens=64k q_heads=32 kv_heads=4 head_dim=512 "
              "kv=f32 --explain",
          {operator_options(),
           device_options(),
           kernel_options(),
           {machine_option()},
           detail_options(),
           output_options()},
          run_plan};
}

}  // namespace rooftree::cli
