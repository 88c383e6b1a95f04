/* What the drivers that go through a vendor's library share. aortc is built without those. */
#pragma once

#include "mirror/mirror.h"

enum { VENDOR_KEY_SERIAL, VENDOR_KEY_LIBRARY, VENDOR_KEYS };

extern const struct aortc_key vendor_keys[VENDOR_KEYS];

struct vendor_function {
    const char *name;
    void *pointer; /* to the function pointer that receives it */
    bool optional; /* and then NULL if the library lacks it */
};

/* Loads the `library` key's file, else `soname`, for the life of the process. */
int vendor_load(const struct aortc_mirror_setup *setup, const char *soname,
                const struct vendor_function *functions, size_t count, struct aortc_error *error);

/* For a driver's `describe` and `identify`. */
int vendor_describe(struct aortc_mirror_setup *setup, struct aortc_error *error);
int vendor_identify(const char *vendor, const struct aortc_mirror_setup *setup, char *name,
                    size_t size);

/* Takes the count that the library gives. The host compares it with the INI file's. */
int vendor_take_count(struct aortc_mirror_setup *setup, double count, int most,
                      struct aortc_error *error);
