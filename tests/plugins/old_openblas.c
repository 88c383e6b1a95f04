/* Preloaded: an OpenBLAS that does not know this processor. */
const char *openblas_get_corename(void);

const char *openblas_get_corename(void)
{
    return "Prescott";
}
