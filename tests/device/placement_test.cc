#include <gmock/gmock.h>

#include "device/cpu/limits.h"
#include "device/cpu/topology.h"
#include "support/temporary_folder.h"

namespace rooftree {
namespace {

using testing::ElementsAre;

// Hardware threads of a core are numbered side by side, and all cores share one L3.
void add_cores(Topology& topology, int cores, int threads_each, int speed_rank) {
  for (int i = 0; i < cores; ++i) {
    const int core = topology.cpus.empty() ? 0 : topology.cpus.back().core + 1;
    for (int thread = 0; thread < threads_each; ++thread) {
      topology.cpus.push_back({static_cast<int>(topology.cpus.size()),
                               core,
                               speed_rank,
                               {{core, 32}, {core, 1000}, {0, 30000}}});
    }
  }
}

TEST(Placement, OneThreadPerCoreWithinTheQuota) {
  Topology topology;
  add_cores(topology, 48, 2, 0);
  EXPECT_EQ(place_threads(topology, std::nullopt, 0).description.threads, 48);
  EXPECT_EQ(place_threads(topology, 0.5, 0).description.threads, 1);
  const Placement limited = place_threads(topology, 7.65, 0);
  EXPECT_THAT(limited.cpus, ElementsAre(0, 2, 4, 6, 8, 10, 12));
  EXPECT_EQ(limited.description.caches[1].total_bytes, 7000);
  EXPECT_EQ(limited.description.caches[2].total_bytes, 30000);
  EXPECT_TRUE(limited.uniform && limited.warnings.empty());
  EXPECT_EQ(place_threads(topology, 7.65, 8).warnings.at(0).code, "oversubscribed");
}

TEST(Placement, AmdCoresPreferOneStream) {
  Topology topology{"AMD Ryzen 9 9950X 16-Core Processor", 1, {}};
  add_cores(topology, 1, 1, 0);
  EXPECT_NE(place_threads(topology, std::nullopt, 0).description.one_stream, OneStream::kNever);
  topology.name = "Intel(R) Xeon(R) Processor @ 2.60GHz";
  EXPECT_EQ(place_threads(topology, std::nullopt, 0).description.one_stream, OneStream::kNever);
}

TEST(Placement, FastCoresThenSlowCoresThenSiblings) {
  Topology topology;
  add_cores(topology, 2, 1, 0);
  add_cores(topology, 2, 2, 1);
  EXPECT_THAT(place_threads(topology, std::nullopt, 7).cpus, ElementsAre(2, 4, 0, 1, 3, 5, 2));
  EXPECT_EQ(place_threads(topology, std::nullopt, 7).warnings.at(0).code, "oversubscribed");
  EXPECT_TRUE(place_threads(topology, std::nullopt, 2).uniform);
  EXPECT_FALSE(place_threads(topology, std::nullopt, 0).uniform);
}

TEST(Limits, CgroupV2CountsTheParents) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/pods/ours\n");
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
  root.write("sys/fs/cgroup/pods/ours/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/pods/ours/memory.max", "max\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  EXPECT_EQ(available_memory(root.path()), 8'192'000);
  root.write("sys/fs/cgroup/pods/cpu.max", "765000 100000\n");
  root.write("sys/fs/cgroup/pods/memory.max", "5000\n");
  root.write("sys/fs/cgroup/pods/memory.stat", "anon 1000\nfile 3000\n");
  EXPECT_EQ(cpu_quota(root.path()), 7.65);
  EXPECT_EQ(available_memory(root.path()), 4000);
  root.write("sys/fs/cgroup/pods/memory.stat", "anon 1000\nfile 3000\nshmem 500\n");
  EXPECT_EQ(available_memory(root.path()), 3500);
  root.write("sys/fs/cgroup/pods/memory.high", "4200\n");
  EXPECT_EQ(available_memory(root.path()), 2700);
}

TEST(Limits, CgroupV1InAContainer) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup",
             "5:cpuset:/x\n4:cpu,cpuacct:/docker/not-mounted\n3:memory:/docker/not-mounted\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "250000\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(cpu_quota(root.path()), 2.5);
  EXPECT_EQ(available_memory(root.path()), 7000);
}

}  // namespace
}  // namespace rooftree
