#include "ggml/backend/packing.h"

#include <cstring>

#include "ggml/backend/pages.h"

namespace rooftree::ggml {
namespace {

// A panel is as large as its rows, so only the padding at the end of each slab makes them move.
struct Slabs {
  explicit Slabs(const cpu::PanelLayout& layout)
      : count(layout.panels / layout.slab_panels),
        row_bytes(layout.panel_bytes / cpu::kPanelRows),
        plain_bytes(layout.slab_rows * row_bytes),
        padded_bytes(layout.slab_panels * layout.panel_bytes) {}

  Count count;
  Count row_bytes;
  Count plain_bytes;
  Count padded_bytes;
};

}  // namespace

Step packing_step(const cpu::PanelLayout& layout, std::byte* data, int threads) {
  const auto run = [=, slabs = Slabs(layout)](const Workplace& place) {
    for (Count slab = slabs.count - 1; slab > 0 && slabs.plain_bytes != slabs.padded_bytes; --slab)
      std::memmove(data + slab * slabs.padded_bytes, data + slab * slabs.plain_bytes,
                   slabs.plain_bytes);
    place.executor.for_ranges(layout.panels, [&](Range panels, int thread) {
      // A GEMV divides the panels in the same way, so this thread usually reads them.
      move_to_own_node(data + panels.begin * layout.panel_bytes,
                       panels.size() * layout.panel_bytes);
      std::byte* copy = place.scratch + thread * layout.panel_bytes;
      for (Count panel = panels.begin; panel < panels.end; ++panel) {
        const Range rows = layout.rows_of(panel);
        std::memcpy(copy, data + panel * layout.panel_bytes, rows.size() * slabs.row_bytes);
        std::memset(data + panel * layout.panel_bytes, 0, layout.panel_bytes);
        for (Count row = rows.begin; row < rows.end; ++row)
          layout.pack_row(copy + (row - rows.begin) * slabs.row_bytes, row, data);
      }
    });
    return true;
  };
  return {.run = run, .scratch_bytes = threads * layout.panel_bytes};
}

void unpack_in_place(const cpu::PanelLayout& layout, std::byte* data) {
  const Slabs slabs(layout);
  std::vector<std::byte> copy(layout.panel_bytes);
  for (Count panel = 0; panel < layout.panels; ++panel) {
    const Range rows = layout.rows_of(panel);
    for (Count row = rows.begin; row < rows.end; ++row)
      layout.restore_row(data, row, &copy[(row - rows.begin) * slabs.row_bytes]);
    // These rows end no later than their panel does, so no later panel is overwritten.
    std::memcpy(data + rows.begin * slabs.row_bytes, copy.data(), rows.size() * slabs.row_bytes);
  }
}

}  // namespace rooftree::ggml
