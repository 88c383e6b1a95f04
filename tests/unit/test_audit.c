/* The host audit, on a made-up machine. Each test starts from one that is well prepared, spoils one
 * thing, and expects exactly that finding. */
#include "rtc/check/audit/audit.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <arpa/inet.h>
#include <libgen.h>
#include <linux/limits.h>
#include <net/if.h>
#include <sys/stat.h>

#define CPUS "sys/devices/system/cpu/"
#define audit_test(name) cmocka_unit_test_setup_teardown(name, prepare_machine, scratch_leave)

static struct loop_spec spec;
static struct audit_subject subject;
static char nvml[PATH_MAX + 32];

static void put(const char *path, const char *line)
{
    char text[512];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(text, sizeof text, "%.*s", (int)(slash - path), path);
        mkdir(text, 0700);
    }
    scratch_write(path, text, snprintf(text, sizeof text, "%s\n", line));
}

/* Cores n and n + 8 are hyperthreads; node 1, with the GPUs, has cores 4 to 7. */
static void prepare_cores(void)
{
    put(CPUS "online", "0-15");
    put(CPUS "isolated", "5-7,13");
    setenv("HWLOC_SYNTHETIC", "numa:2 core:4 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)",
           1);
    put("sys/bus/pci/devices/0000:01:00.0/numa_node", "1");
    for (int core = 0; core < 16; core++) {
        char path[128];
        snprintf(path, sizeof path, CPUS "cpu%d/cpufreq/scaling_governor", core);
        put(path, core == 1 ? "powersave" : "performance");
    }
}

static void prepare_network(void)
{
    static struct sockaddr_in loopback = {.sin_family = AF_INET}, four = {.sin_family = AF_INET};
    static struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    static struct ifaddrs interfaces[] = {
        {&interfaces[1], "lo", IFF_RUNNING | IFF_LOOPBACK,
         .ifa_addr = (struct sockaddr *)&loopback},
        {&interfaces[2], "tun0", IFF_RUNNING, .ifa_addr = NULL},
        {&interfaces[3], "cam0:1", IFF_RUNNING, .ifa_addr = (struct sockaddr *)&four},
        {NULL, "office0", IFF_RUNNING, .ifa_addr = (struct sockaddr *)&six},
    };
    inet_pton(AF_INET, "127.0.0.1", &loopback.sin_addr);
    inet_pton(AF_INET, "192.0.2.1", &four.sin_addr);
    inet_pton(AF_INET6, "2001:db8::1", &six.sin6_addr);
    subject.interfaces = interfaces;
    subject.streams = (struct audit_streams){1, {{"192.0.2.1:50001", 240, 240}}};
    put("sys/class/net/lo/mtu", "65536");
    put("sys/class/net/cam0/mtu", "9000");
    put("sys/class/net/office0/mtu", "1400");
    put("proc/sys/net/core/rmem_max", "33554432");
}

static int prepare_machine(void **state)
{
    assert_int_equal(scratch_enter(state), 0);
    spec = (struct loop_spec){.engine = {.width = 240,
                                         .height = 240,
                                         .box_count = 1240,
                                         .actuators = 1377,
                                         .device = ENGINE_ANY_DEVICE},
                              .ingest = {.core = 5, .priority = 80},
                              .output = {.core = 6, .priority = 80}};
    subject = (struct audit_subject){
        .spec = &spec,
        .lock_memory = true,
        .root = ".",
        .nvml = nvml,
        .gpus = {{"Tesla", "0000:01:00.0", false}, {"Quadro", "0000:02:00.0", false}},
        .gpu_count = 2};
    prepare_cores();
    prepare_network();
    put("proc/self/limits",
        "Max locked memory  unlimited  unlimited  bytes\nMax realtime priority  99  99");
    put("proc/self/status", "CapPrm:\tffff\nCapEff:\t0000000000000000");
    put("proc/self/uid_map", "0 0 4294967295");
    put("proc/swaps", "Filename Type Size\n/swap file 1024");
    put("proc/sys/kernel/sched_rt_runtime_us", "-1");
    put("proc/sys/kernel/sched_rt_period_us", "1000000");
    return 0;
}

/* `topics` is all that is found, in order; `seen` and `fix` are parts of the first finding. */
static void expect(const char *topics, const char *seen, const char *fix)
{
    json_t *findings = audit_run(&subject);
    assert_true(json_is_array(findings));
    char found[256] = "";
    for (size_t i = 0, used = 0; i < json_array_size(findings); i++)
        used += snprintf(found + used, sizeof found - used, "%s%s", i ? " " : "",
                         json_member_text(json_array_get(findings, i), "topic"));
    assert_string_equal(found, topics);
    assert_contains(json_member_text(json_array_get(findings, 0), "seen"), seen);
    assert_contains(json_member_text(json_array_get(findings, 0), "fix"), fix);
    json_decref(findings);
}

static void expect_nothing(void)
{
    expect("", "", "");
}

static void test_a_prepared_or_unknown_machine_has_no_findings(void **state)
{
    (void)state;
    expect_nothing();
    subject.root = "absent";
    subject.nvml = "./absent.so";
    spec.engine.device = 1;
    expect_nothing();
}

static void test_governor(void **state)
{
    (void)state;
    put(CPUS "cpu6/cpufreq/scaling_governor", "schedutil");
    expect("governor", "schedutil governor lowers the clock of core 6",
           "cpupower -c 6 frequency-set -g performance");
}

static void test_choice_of_cores(void **state)
{
    (void)state;
    const char *plan = "set ingest_core = 5, output_core = 6";
    spec.output.core = THREAD_ANY_CORE;
    expect("unpinned governor", "1 of the 2", plan);
    spec.output.core = 16;
    expect("offline", "names core 16, but this machine has cores 0-15", plan);
    spec.output.core = 13;
    expect("siblings", "cores 5,13", plan);
    spec.output.core = 5;
    expect("siblings", "core 5", plan);
}

static void test_workers_count_only_without_a_gpu(void **state)
{
    (void)state;
    spec.engine.worker_count = 3;
    for (int i = 0; i < 6; i++)
        spec.engine.workers[i].core = THREAD_ANY_CORE;
    expect_nothing();
    subject.gpu_count = 0;
    expect("unpinned governor", "3 of the 5", "output_core = 6, worker_cores = 1-2,7");
    spec.engine.worker_count = 6;
    expect("unpinned governor", "6 of the 8", "lower compute.threads");
}

static void test_isolation(void **state)
{
    (void)state;
    spec.output.core = 4;
    expect("isolation", "core 4", "isolcpus=managed_irq,domain,4-7,13 nohz_full=4-7,13");
    subject.gpu_count = 0;
    spec.output.core = 0;
    expect("isolation", "core 0", "leave core 0 to the system");
}

static void test_numa(void **state)
{
    (void)state;
    put(CPUS "isolated", "2-3,5");
    spec.output.core = 2;
    expect("numa", "node 1 with cores 4-7,12-15, so every frame from core 2",
           "ingest_core = 5, output_core = 4");
    put("sys/bus/pci/devices/0000:01:00.0/numa_node", "-1");
    expect_nothing();
}

static void test_priority(void **state)
{
    (void)state;
    put("proc/self/limits", "Max realtime priority  79  99");
    expect("priority", "is 80, but this user's limit (`ulimit -r`) is 79", " - rtprio 80");
    put("proc/self/status", "CapEff:\t0000000000800000");
    expect_nothing();
    put("proc/self/uid_map", "0 1000 1");
    expect("priority", "", "LimitRTPRIO=80");
    spec.output.priority = 79;
    expect_nothing();
}

static void test_throttling(void **state)
{
    (void)state;
    put("proc/sys/kernel/sched_rt_runtime_us", "950000");
    expect("throttling", "50 ms in every 1000 ms", "kernel.sched_rt_runtime_us=-1");
    spec.ingest.priority = spec.output.priority = 0;
    expect_nothing();
    spec.ingest = spec.output = (struct thread_wish){.core = 5, .priority = 80, .shared = true};
    expect("siblings", "", "");
}

static void test_memory(void **state)
{
    (void)state;
    put("proc/self/limits", "Max locked memory  4294967296  unlimited  bytes");
    expect("memory", "only 4194304 KiB", " - memlock unlimited");
    subject.gpu_count = 0;
    expect_nothing();
    put("proc/self/limits", "Max locked memory  8388608  8388608  bytes");
    expect("memory", "only 8192 KiB", "LimitMEMLOCK=infinity");
    put("proc/self/status", "CapEff:\t0000000000004000");
    expect_nothing();
    subject.lock_memory = false;
    expect("swap", "has swap", "lock_memory = on");
    put("proc/swaps", "Filename Type Size");
    expect_nothing();
}

static void test_display(void **state)
{
    (void)state;
    subject.gpus[1].has_display = true;
    expect_nothing();
    subject.gpus[0].has_display = true;
    expect("display", "GPU 0 (Tesla) drives a display", "systemctl isolate multi-user.target");
    subject.gpus[1].has_display = false;
    spec.engine.device = 0;
    expect("display", "GPU 0", "set device = 1");
}

static void test_other_processes(void **state)
{
    (void)state;
    put("proc/41/comm", "python\xff");
    subject.gpus[0].has_display = true;
    expect("processes",
           "GPU 1 (Quadro) would take turns between the loop and python\ufffd (pid 41), a process "
           "(pid 42)",
           "nvidia-smi -i 0000:02:00.0");
}

static void test_socket_buffers(void **state)
{
    (void)state;
    put("proc/sys/net/core/rmem_max", "212992");
    expect("buffers", "212992 bytes and a frame has up to 230400", "net.core.rmem_max=33554432");
    subject.streams.each[0].height = 24;
    expect_nothing();
    subject.streams.each[subject.streams.count++] = (struct audit_stream){"127.0.0.1:9", 128, 128};
    expect("buffers", "a frame has up to 65536", "net.core.rmem_max");
    subject.streams.count = 0;
    expect_nothing();
}

static void test_mtu(void **state)
{
    (void)state;
    subject.streams.each[0].listen = "[2001:DB8:0::1]:50001";
    expect("mtu", "office0 has an MTU of 1400", "ip link set office0 mtu 9000");
    subject.streams.each[0].listen = "0.0.0.0:50001";
    expect_nothing();
    put("sys/class/net/cam0/mtu", "1500");
    expect("mtu", "cam0 has an MTU of 1500", "ip link set cam0 mtu 9000");
    subject.streams.each[0].listen = "127.0.0.1:50001";
    expect_nothing();
    subject.streams.each[0].listen = "192.0.2.1:50001";
    expect("mtu", "about 154 packets", "cam0");
    subject.streams.each[0].width = subject.streams.each[0].height = 16;
    expect_nothing();
}

static void test_mtu_of_several_cameras(void **state)
{
    (void)state;
    subject.streams.each[1] = (struct audit_stream){"[2001:db8::1]:50001", 35, 20};
    subject.streams.each[2] = (struct audit_stream){"[2001:db8::1]:50002", 35, 70};
    subject.streams.count = 2;
    expect("mtu", "office0 has an MTU of 1400, so the largest frame takes about 2 ", "office0");
    subject.streams.count = 3;
    expect("mtu", "about 7 packets", "office0");
}

int main(int argc, char **argv)
{
    (void)argc;
    char program[PATH_MAX];
    if (!realpath(argv[0], program))
        return 1;
    snprintf(nvml, sizeof nvml, "%s/../plugins/nvml.so", dirname(program));
    const struct CMUnitTest tests[] = {
        audit_test(test_a_prepared_or_unknown_machine_has_no_findings),
        audit_test(test_governor),
        audit_test(test_choice_of_cores),
        audit_test(test_workers_count_only_without_a_gpu),
        audit_test(test_isolation),
        audit_test(test_numa),
        audit_test(test_priority),
        audit_test(test_throttling),
        audit_test(test_memory),
        audit_test(test_display),
        audit_test(test_other_processes),
        audit_test(test_socket_buffers),
        audit_test(test_mtu),
        audit_test(test_mtu_of_several_cameras),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
