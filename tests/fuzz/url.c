/* The URL of a GenTL port's description. */
#include "camera/description_url.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct description_url url;
    expect(text);
    if (description_url_read(&url, text))
        expect(*url.path ? strlen(url.path) < size && url.length == 0
                         : url.length > 0 && url.length <= DESCRIPTION_MOST_BYTES);
    free(text);
    return 0;
}
