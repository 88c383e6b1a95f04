#include "kernels/cuda/pins.h"

#include "base/core/log.h"
#include "kernels/cuda/gpu.h"

/* Registering touches every page, and a launch may have to wait for it. */
#define MOST_BYTES ((size_t)1 << 30)

_Static_assert(MOST_PINS <= 32, "a mask has a bit for each");

#define FOR_EACH_BIT(bit, mask)                                                                    \
    for (uint32_t rest_ = (mask), bit; rest_ && ((bit) = __builtin_ctz(rest_), true);              \
         rest_ &= rest_ - 1)

/* Negative if there is no room. */
static int find_or_take(struct pins *pins, const struct engine_loan *loan)
{
    FOR_EACH_BIT (i, pins->wanted)
        if (pins->pins[i].holders == loan->holders)
            return (int)i;
    int i = __builtin_ffs((int)~pins->taken) - 1;
    if (i < 0 || loan->bytes > MOST_BYTES)
        return -1;
    pins->pins[i] = (struct pin){loan->start, NULL, loan->bytes, loan->holders};
    __atomic_fetch_add(loan->holders, 1, __ATOMIC_RELAXED);
    pins->wanted |= 1U << i; /* first, or it would look unwanted */
    pins->taken |= 1U << i;
    return i;
}

static void note_use(struct pins *pins, int slot, uint32_t used)
{
    pins->of_slots[slot] = used;
    uint32_t wanted = pins->latest;
    for (int i = 0; i < ENGINE_SLOTS; i++)
        wanted |= pins->of_slots[i];
    if (wanted != pins->wanted)
        pins->wanted = wanted;
}

bool pins_reach(struct pins *pins, int slot, const struct engine_loan *loans, int count,
                const char **on_gpu)
{
    bool reached = true;
    pins->latest = 0;
    for (int camera = 0; camera < count; camera++) {
        int i = find_or_take(pins, &loans[camera]);
        pins->latest |= i < 0 ? 0 : 1U << i;
        reached &= i >= 0 && pins->registered >> i & 1;
        if (reached)
            on_gpu[camera] =
                pins->pins[i].on_gpu + ((const char *)loans[camera].pixels - pins->pins[i].start);
    }
    note_use(pins, slot, reached ? pins->latest : 0);
    return reached;
}

void pins_leave(struct pins *pins, int slot)
{
    note_use(pins, slot, 0);
}

/* Another program's ring is mapped only for reading, which not every GPU can register. */
static bool register_pin(struct pin *pin)
{
    void *start = (void *)pin->start;
    cudaError_t status =
        cudaHostRegister(start, pin->bytes, cudaHostRegisterMapped | cudaHostRegisterReadOnly);
    if (status != cudaSuccess)
        status = cudaHostRegister(start, pin->bytes, cudaHostRegisterMapped);
    if (status == cudaSuccess &&
        (status = cudaHostGetDevicePointer((void **)&pin->on_gpu, start, 0)) == cudaSuccess)
        log_info("the GPU reads the camera's frames where they lie");
    else
        log_warning("the camera's frames are copied, since the GPU cannot read their memory: %s",
                    cudaGetErrorString(status));
    return status == cudaSuccess;
}

void pins_register(struct pins *pins)
{
    FOR_EACH_BIT (i, pins->taken & pins->wanted & ~pins->tried) {
        if (register_pin(&pins->pins[i]))
            pins->registered |= 1U << i;
        pins->tried |= 1U << i;
    }
}

void pins_release(struct pins *pins)
{
    uint32_t taken = pins->taken;
    FOR_EACH_BIT (i, taken & ~pins->wanted) {
        struct error error;
        if (pins->registered >> i & 1 &&
            !GPU_CHECK(cudaHostUnregister((void *)pins->pins[i].start), &error))
            log_warning("while releasing the camera's memory, %s", error.text);
        /* Pairs with the driver's acquire, before it unmaps. */
        __atomic_fetch_sub(pins->pins[i].holders, 1, __ATOMIC_RELEASE);
        pins->registered &= ~(1U << i);
        pins->tried &= ~(1U << i);
        pins->taken &= ~(1U << i);
    }
}
