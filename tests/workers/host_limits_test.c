#include "tests/support/harness.h"
#include "workers/supervisor/host_limits.h"

static const size_t GIB = (size_t)1 << 30;

static HostLimits within(const char *membership, const char *mount) {
    HostLimits limits = {64, 256 * GIB};
    host_limits_apply_cgroups(&limits, membership, sandbox(mount));
    return limits;
}

TEST(the_tightest_ancestor_limits_a_unified_cgroup) {
    write_file("v2/job/cpu.max", "250000 100000\n");
    write_file("v2/job/step/cpu.max", "max 100000\n");
    write_file("v2/job/step/memory.max", "1073741824\n");
    write_file("v2/memory.max", "max\n");
    HostLimits limits = within("0::/job/step\n", "v2");
    assert_int_equal(limits.cores, 3);
    assert_int_equal(limits.memory, GIB);
    assert_int_equal(host_compile_jobs(limits), 2);
}

TEST(the_first_version_of_cgroups_is_read_too) {
    write_file("v1/cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    write_file("v1/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_file("v1/memory/memory.limit_in_bytes", "9223372036854771712\n");
    HostLimits limits = within("5:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n", "v1");
    assert_int_equal(limits.memory, 256 * GIB);
    assert_int_equal(host_compile_jobs(limits), 4);
    assert_int_equal(host_compile_jobs((HostLimits){8, GIB / 8}), 1);
}

RUN_TESTS(T(the_tightest_ancestor_limits_a_unified_cgroup),
          T(the_first_version_of_cgroups_is_read_too))
