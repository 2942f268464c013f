#include "python/time_command.h"

#include "base/numbers.h"
#include "cli/options.h"
#include "cli/output.h"
#include "tasks/measure/callable.h"
#include "tasks/operator_text.h"

namespace rooftree::python {
namespace {

ExitCode run_time(const cli::Arguments& arguments) {
  TimesRequest request{parse_counted_op(arguments.joined("OP")), arguments.value("--name"),
                       cli::given_place(arguments), arguments.has("--hot")};
  for (const std::string& word : arguments.values("--samples"))
    request.samples.push_back(parse_number(word).value_or(0));
  return cli::Output(arguments).write(assess_times(request, arguments.caller().progress));
}

}  // namespace

std::vector<double> take_samples(const std::function<double(Count)>& run, double seconds) {
  return sample_calls(run, seconds);
}

cli::Command time_command() {
  return {"time",
          "",
          "",
          {cli::operator_options(),
           cli::device_options(),
           cli::figure_options(),
           cli::detail_options(),
           {cli::machine_option(),
            {"--name", cli::Option::kValue, "", ""},
            {"--samples", cli::Option::kValues, "", ""}}},
          run_time};
}

}  // namespace rooftree::python
