
#include "tasks/measure/profile.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/remote.h"

namespace rooftree::cli {
namespace {

ExitCode run_profile(const Arguments& arguments) {
  if (is_remote(arguments)) return run_remotely(profile_command(), arguments);
  const Output output(arguments);
  ProfileRequest request{given_model(arguments), given_place(arguments), given_kernel(arguments),
                         given_phase(arguments)};
  arguments.read("--context", request.context);
  arguments.read("--batch", request.batch);
  arguments.read("--layers", request.layers);
  arguments.read("--repeats", request.repeats);
  return output.write(profile_model(request, arguments.caller().progress));
}

}  // namespace

Command profile_command() {
  return {"profile",
          "Run one step of a model on Rooftree's kernels, and place each operator on the roofline",
          "Examples:\n"
          "  rooftree profile\n"
          "  rooftree profile model.gguf --context 4k --explain\n"
          "  rooftree profile ./SmolLM2-135M-Instruct --weights q4_0 --phase prefill -o run.json",
          {{model_option(false),
            phase_option(),
            {"--context", Option::kValue, "N",
             "Context length for decode, or prompt length for prefill (default: 512)"},
            {"--batch", Option::kValue, "N", "Sequences (default: 1)"},
            {"--layers", Option::kValue, "N",
             "Run only a preset's first N layers, and scale the result"}},
           storage_options(Purpose::kRun),
           device_options(),
           remote_options(),
           kernel_options(),
           {machine_option(), repeats_option()},
           detail_options(),
           output_options()},
          run_profile};
}

}  // namespace rooftree::cli
