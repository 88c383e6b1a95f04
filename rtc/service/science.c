#include "rtc/service/science.h"

#include "sim/sim.h"

#include <math.h>

json_t *science_report(const struct devices *devices, struct error *error)
{
    struct sim_image image;
    const struct camera *camera = NULL;
    for (int i = 0; i < devices->camera_count; i++)
        if (devices->cameras[i].camera.driver == &sim_camera_driver)
            camera = &devices->cameras[i].camera;
    if (!camera) {
        error_input(error, "only the simulator has a science image, and no camera's driver is sim");
        return NULL;
    }
    if (!sim_take_image(camera->device, &image)) {
        error_no_memory(error);
        return NULL;
    }
    json_t *pixels = json_array();
    for (int y = 0; y < SIM_IMAGE_SIDE; y++)
        for (int x = 0; x < SIM_IMAGE_SIDE; x++)
            json_array_append_new(pixels, json_integer(lround(1e6 * image.pixels[y][x])));
    return json_pack("{sisisIsfsfso}", "width", SIM_IMAGE_SIDE, "height", SIM_IMAGE_SIDE, "frame",
                     (json_int_t)image.frame, "pixel_arcsec", image.pixel_arcsec, "wavelength_nm",
                     image.wavelength_nm, "pixels", pixels);
}
