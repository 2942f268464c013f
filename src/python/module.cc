// rooftree._native, which python/rooftree wraps. Text crosses as bytes, since a path or a name from
// a file need not be UTF-8.

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/interruption.h"
#include "base/text.h"
#include "python/job.h"
#include "python/time_command.h"

namespace rooftree::python {
namespace {

namespace nb = nanobind;

using Given = std::map<std::string, std::vector<nb::bytes>>;

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

Keywords keywords_in(const Given& given) {
  Keywords keywords;
  for (const auto& [keyword, words] : given)
    std::ranges::transform(words, std::back_inserter(keywords[keyword]), text_of);
  return keywords;
}

// As the program does, it reports every failure of a command as one line.
template <class Body>
auto with_python_errors(const Body& body) {
  const auto raise = [](const char* type, std::string_view message) {
    const nb::object error = nb::module_::import_("rooftree._errors").attr(type);
    PyErr_SetString(error.ptr(), printable(message).c_str());
    return nb::python_error();
  };
  try {
    return body();
  } catch (const UnavailableError& error) {
    throw raise("UnavailableError", error.what());
  } catch (const std::bad_alloc&) {
    throw raise("Error", "out of memory");
  } catch (const std::exception& error) {
    throw raise("Error", error.what());
  } catch (const Interrupted&) {
    throw raise("Error", "interrupted");
  }
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // A daemon thread may still hold a job when Python ends.
  module.attr("version") = ROOFTREE_VERSION;
  module.def("keywords", keywords_named);
  module.def("sample_calls", take_samples);
  nb::class_<Job>(module, "Job")
      .def("__init__",
           [](Job* job, const std::string& name, const Given& given, const nb::bytes& program) {
             with_python_errors([&] { new (job) Job(name, keywords_in(given), text_of(program)); });
           })
      .def("run",
           [](Job& job) {
             return with_python_errors([&] {
               const nb::gil_scoped_release released;
               return job.run();
             });
           })
      .def("progress", &Job::progress)
      .def("stop", &Job::stop)
      .def("diagnostics", &Job::diagnostics)
      .def("has_result", &Job::has_result)
      .def("render",
           [](const Job& job, const std::string& format, bool wide, bool explain) {
             const std::string text = with_python_errors([&] {
               return job.render(format, {wide, explain});
             });
             return nb::bytes(text.data(), text.size());
           })
      .def("save", [](const Job& job, const Given& given) {
        with_python_errors([&] { job.save(keywords_in(given)); });
      });
}

}  // namespace
}  // namespace rooftree::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it
NB_MODULE(_native, module) { rooftree::python::define(module); }
