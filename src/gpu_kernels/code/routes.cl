// Sorts a gather's routes into tiles of one expert each, by counting. There is one thread block.
// Slots: the ids in 4, and the table in 6. An expert's routes come in any order, on which no result
// depends.

FUNCTION void sort_routes(const Group* g, const GroupingArguments* a) {
  const u32 each = kMostExperts / kThreads;  // experts of a thread
  GLOBAL const u32* ids = (GLOBAL const u32*)g->slot[4];
  GLOBAL u32* table = (GLOBAL u32*)g->slot[6];
  SHARED u32* counters = (SHARED u32*)g->fixed;
  SHARED u32* own = counters + each * THREAD;
  SHARED u32* sizes = counters + kMostExperts;  // of each thread's part of the table

  UNROLL for (u32 i = 0; i < each; ++i) own[i] = 0;
  SYNC();
  for (u32 route = THREAD; route < a->routes; route += kThreads) count_up(counters + ids[route]);
  SYNC();
  u32 size = 0;
  UNROLL for (u32 i = 0; i < each; ++i) size += blocks_of(own[i], a->tile_routes) * a->tile_routes;
  sizes[THREAD] = size;
  SYNC();

  u32 place = 0;
  u32 used = 0;
  for (u32 thread = 0; thread < blocks_of(a->experts, each); ++thread) {
    place += thread < THREAD ? sizes[thread] : 0;
    used += sizes[thread];
  }
  UNROLL for (u32 i = 0; i < each; ++i) {
    const u32 count = own[i];
    const u32 end = place + blocks_of(count, a->tile_routes) * a->tile_routes;
    own[i] = place;
    for (place += count; place < end; ++place) table[place] = kNoRoute;
  }
  for (u32 i = used + THREAD; i < a->tiles * a->tile_routes; i += kThreads) table[i] = kNoRoute;
  SYNC();
  for (u32 route = THREAD; route < a->routes; route += kThreads)
    table[count_up(counters + ids[route])] = route;
}
KERNEL(group_routes, GroupingArguments, kThreads, GROUPING_FLOATS, sort_routes(g, a))
