#pragma once

#include "gpu_kernels/launch.h"

// What the planners of matmuls share.
namespace rooftree::gpu {

template <class AnyMatmul>
MatmulArguments matmul_arguments(const AnyMatmul& op) {
  MatmulArguments arguments{};
  arguments.packing = RowLayout(op.stored_weights(), op.k).packing;
  arguments.m = narrow(op.m);
  arguments.n = narrow(op.n);
  arguments.k = narrow(op.k);
  return arguments;
}

// With the bias.
Count result_bytes(const Matmul& op);

// The word for these weights in a kernel's name: the common types have kernels of their own.
std::string_view kernel_kind(ElementType weights);

// A tile is up to `rows` rows of activations that meet the same weights. For a gather this is the
// most that its routes can need. Neighbouring thread blocks have the tiles of one matrix, so main
// memory gives its weights only once.
Count tiles_of(const Matmul& op, Count rows);
Count tiles_of(const GatherMatmul& op, Count rows);

// The last stage, whose thread blocks each have a tile and `cols` weight rows.
template <class AnyMatmul>
Stage multiply_stage(const AnyMatmul& op, Count rows, Count cols, Count x_bytes) {
  const Count each_tile = sum(TensorSpec{op.stored_weights(), op.n, op.k}.bytes(),
                              op.bias ? TensorSpec{op.dtype, 1, op.n}.bytes() : 0);
  return {"multiply",
          sum(product(ceil_div(op.n, cols), x_bytes), product(tiles_of(op, rows), each_tile),
              op.operands()[AnyMatmul::kY].bytes)};
}

struct BoundMatmul {
  GpuSlots slots;
  MatmulArguments arguments;
};
BoundMatmul bind_tiles(const Launch& launch, const Matmul& op, Count rows);
BoundMatmul bind_tiles(const Launch& launch, const GatherMatmul& op, Count rows);

// The stage that sorts a gather's routes into tiles. Its region, `routes`, must be the last.
void add_grouping(const GatherMatmul& op, Count rows, Plan& plan);
void group_routes(const Launch& launch, int stage, Count rows, BoundMatmul& bound);

}  // namespace rooftree::gpu
