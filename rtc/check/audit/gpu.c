/* The audit of who else uses the GPU. */
#include "rtc/check/audit/parts.h"

#include "rtc/gpu_users.h"

static void check_processes(struct audit *audit)
{
    struct gpu_users others = gpu_users_find(audit->subject->nvml, audit->gpu->pci_address);
    struct audit_text names = {""};
    for (int i = 0; i < others.count; i++) {
        struct audit_text name = audit_read(audit, "/proc/%u/comm", others.pids[i]);
        names = audit_format("%s%s%s (pid %u)", names.text, i ? ", " : "",
                             *name.text ? name.text : "a process", others.pids[i]);
    }
    if (others.count)
        audit_report(
            audit, "processes",
            audit_format("GPU %d (%s) would take turns between the loop and %s", audit->gpu_number,
                         audit->gpu->name, names.text)
                .text,
            audit_format(
                "stop what else uses it (`nvidia-smi -i %s` lists all)%s", audit->gpu->pci_address,
                audit->subject->gpu_count > 1 ? ", or name another GPU with compute.device" : "")
                .text);
}

static void report_display(struct audit *audit)
{
    const struct audit_subject *subject = audit->subject;
    struct audit_text fix = {"plug the screen into another adapter, or stop the desktop with `sudo "
                             "systemctl isolate multi-user.target`"};
    for (int i = subject->gpu_count - 1; i >= 0; i--)
        if (!subject->gpus[i].has_display)
            fix = audit_format("in [compute], set device = %d, which has no display", i);
    audit_report(
        audit, "display",
        audit_format("GPU %d (%s) drives a display, so frames wait behind the desktop, and "
                     "the cuda engine needs compute.max_kernel_ms",
                     audit->gpu_number, audit->gpu->name)
            .text,
        fix.text);
}

void audit_gpu(struct audit *audit)
{
    if (!audit->gpu)
        return;
    if (audit->gpu->has_display)
        report_display(audit);
    check_processes(audit);
}
