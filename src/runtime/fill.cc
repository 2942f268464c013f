#include "runtime/fill.h"

#include <cmath>
#include <cstring>

#include "base/convert.h"
#include "base/random.h"
#include "device/cpu/cpu_device.h"
#include "runtime/stored_rows.h"

namespace rooftree {
namespace {

constexpr float kUnitVarianceRadius = 1.7320508F;
// A source is read this many bytes at a time, which bounds what loading adds to memory.
constexpr Count kSliceBytes = 2 * kMiB;

class Filler {
 public:
  // `data` is in the host's memory. Without a pool, this thread does the work.
  Filler(const BufferSet& set, int index, std::byte* data, ThreadPool* pool,
         const FillOptions& options)
      : buffer_(set.buffers()[index]),
        spec_(buffer_.spec),
        data_(data),
        arrangement_(set.arrangement()),
        pool_(pool),
        options_(options),
        stream_(random_bits(options.seed, index)) {}

  void fill() const {
    if (!buffer_.constant.empty()) return encode(spec_.type, buffer_.constant, data_);
    if (buffer_.role == Role::kMatrix) {
      touch_panels();
      return buffer_.sources.empty() ? seed_matrix() : load_matrix();
    }
    if (!buffer_.sources.empty()) return load_vector();
    if (buffer_.role == Role::kMask) return seed_mask();
    if (buffer_.ids.limit > 0) return seed_ids();
    if (!is_convertible(spec_.type)) return seed_bytes();
    if (buffer_.role != Role::kKeys && buffer_.role != Role::kValues) return seed_plain();
    if (options_.seed_cache) seed_rows(kUnitVarianceRadius);
  }

 private:
  // One row as f32, and as the buffer's type stores it.
  struct RowSpace {
    std::vector<float> values;
    std::vector<std::byte> stored;
  };

  // body(row, space) for `rows`. Whole panels go to one thread, since rows interleave in them.
  template <class Body>
  void for_rows(Range rows, const Body& body) const {
    const auto fill_part = [&](Range part, int /*thread*/) {
      RowSpace space{std::vector<float>(spec_.cols), std::vector<std::byte>(spec_.row_bytes())};
      const Count end = std::min(rows.end, rows.begin + part.end * cpu::kKvBlock);
      for (Count row = rows.begin + part.begin * cpu::kKvBlock; row < end; ++row) body(row, space);
    };
    const Count blocks = ceil_div(rows.size(), cpu::kKvBlock);
    pool_ != nullptr ? pool_->for_ranges(blocks, fill_part) : fill_part({0, blocks}, 0);
  }

  // Linux puts a page on the NUMA node of the thread that first touches it. So each thread first
  // touches the panels that it will read in a GEMV.
  void touch_panels() const {
    if (arrangement_ != Arrangement::kCpu) return;
    constexpr Count kSmallestPage = 4 * kKiB;
    const cpu::PanelLayout panels(spec_, buffer_.slabs);
    pool_->for_ranges(panels.panels, [&](Range own, int /*thread*/) {
      for (Count at = round_up(own.begin * panels.panel_bytes, kSmallestPage);
           at < own.end * panels.panel_bytes; at += kSmallestPage)
        data_[at] = {};
    });
  }

  StoredRows layout() const { return {buffer_.role, spec_, buffer_.slabs, arrangement_}; }

  const std::byte* seeded_row(Count row, float centre, float radius, RowSpace& space) const {
    fill_uniform(random_bits(stream_, static_cast<std::uint32_t>(row)), centre, radius,
                 space.values);
    encode(spec_.type, space.values, space.stored.data());
    return space.stored.data();
  }

  void seed_rows(float radius) const {
    const StoredRows rows = layout();
    for_rows({0, spec_.rows}, [&](Count row, RowSpace& space) {
      rows.write(seeded_row(row, 0, radius, space), space.values, row, data_);
    });
  }

  void seed_matrix() const {
    seed_rows(kUnitVarianceRadius / std::sqrt(static_cast<float>(spec_.cols)));
  }

  void seed_plain() const {
    const bool is_gain = buffer_.role == Role::kGain;
    for_rows({0, spec_.rows}, [&](Count row, RowSpace& space) {
      std::memcpy(data_ + row * spec_.row_bytes(),
                  seeded_row(row, is_gain ? 1 : 0,
                             is_gain ? 0.25F : options_.spread * kUnitVarianceRadius, space),
                  space.stored.size());
    });
  }

  void seed_bytes() const {
    for (Count i = 0; i < spec_.bytes(); ++i)
      data_[i] = static_cast<std::byte>(random_bits(stream_, static_cast<std::uint32_t>(i)));
  }

  // A sliding window in a ring buffer: each row shows the next run of columns.
  void seed_mask() const {
    auto* mask = reinterpret_cast<std::uint16_t*>(data_);
    std::fill_n(mask, spec_.elements(), MaskedAttention::kHidden);
    for (Count row = 0; row < spec_.rows; ++row) {
      for (Count i = 0; i < buffer_.ids.distinct; ++i)
        mask[row * spec_.cols + (row + i) % spec_.cols] = 0;
    }
  }

  void seed_ids() const {
    const IdRange& range = buffer_.ids;
    const std::span ids(reinterpret_cast<std::int32_t*>(data_), spec_.elements());
    std::uint32_t draws = 0;
    for (auto id = ids.begin(); id != ids.end(); ++id) {
      const Count index = id - ids.begin();
      const auto row = id - index % spec_.cols;
      do {
        *id = static_cast<std::int32_t>(range.distinct > 0
                                            ? index % range.distinct * range.limit / range.distinct
                                            : random_bits(stream_, draws++) % range.limit);
      } while (std::find(row, id, *id) != id);
    }
    if (range.sorted && spec_.cols == 1) std::sort(ids.begin(), ids.end());
  }

  void load_matrix() const {
    const StoredRows matrix = layout();
    Count first_row = 0;
    std::vector<std::byte> bytes;
    for (const SourceRows& source : buffer_.sources) {
      const TensorSpec tensor = options_.source->spec_of(source.tensor);
      const Range rows = source.rows.size() > 0 ? source.rows : Range{0, tensor.rows};
      const Count row_bytes = tensor.row_bytes();
      const Count slice_rows = round_up(ceil_div(kSliceBytes, row_bytes), cpu::kKvBlock);
      for (Count slice = rows.begin; slice < rows.end; slice += slice_rows) {
        const Count end = std::min(rows.end, slice + slice_rows);
        options_.source->read(source.tensor, {slice, end}, bytes);
        for_rows({slice, end}, [&](Count row, RowSpace& space) {
          const std::byte* stored = bytes.data() + (row - slice) * row_bytes;
          if (tensor.type != spec_.type) {
            decode(tensor.type, stored, space.values);
            encode(spec_.type, space.values, space.stored.data());
            stored = space.stored.data();
          }
          matrix.write(stored, {}, first_row + row - rows.begin, data_);
        });
      }
      first_row += rows.size();
    }
  }

  void load_vector() const {
    auto* to = reinterpret_cast<float*>(data_);
    for (const SourceRows& source : buffer_.sources) {
      const TensorSpec tensor = options_.source->spec_of(source.tensor);
      const std::span values(to, tensor.elements());
      std::vector<std::byte> bytes;
      options_.source->read(source.tensor, {0, tensor.rows}, bytes);
      decode(tensor.type, bytes.data(), values);
      for (float& value : values) value = value * buffer_.factor + buffer_.addend;
      to += values.size();
    }
  }

  const Buffer& buffer_;
  const TensorSpec& spec_;
  std::byte* data_;
  Arrangement arrangement_;
  ThreadPool* pool_;
  const FillOptions& options_;
  std::uint32_t stream_;
};

}  // namespace

void fill_buffers(BufferSet& buffers, const FillOptions& options, const Progress& progress) {
  auto* cpu = dynamic_cast<CpuDevice*>(&buffers.device());
  std::optional<CpuDevice> helper;
  if (cpu == nullptr && buffers.replica_bytes() > 4 * kSliceBytes) cpu = &helper.emplace();
  ThreadPool* pool = cpu != nullptr ? &cpu->pool() : nullptr;
  double done = 0;
  for (int index = 0; index < std::ssize(buffers.buffers()); ++index) {
    progress(options.source != nullptr ? "loading weights" : "making seeded data",
             done / static_cast<double>(buffers.replica_bytes()));
    if (options.only.value_or(index) != index || buffers.buffers()[index].borrows) continue;
    const std::span<std::byte> memory = buffers.memory_of(index);
    std::vector<std::byte> staged(buffers.is_on_gpu() ? memory.size() : 0);
    Filler(buffers, index, buffers.is_on_gpu() ? staged.data() : memory.data(), pool, options)
        .fill();
    if (!staged.empty()) buffers.device().write(staged, memory.data());
    done += static_cast<double>(buffers.buffers()[index].spec.bytes());
  }
  buffers.replicate();
}

}  // namespace rooftree
