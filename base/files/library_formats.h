/* The formats that aortc-reader decodes, in the order in which they are recognised.
 *
 *     ROW(name, its function in readers/, the other fields of its struct array_format) */
#pragma once

// clang-format off
/* MATLAB 7.3 is HDF5 behind a header, so it comes first. */
#define LIBRARY_FORMATS(ROW) \
    ROW("MATLAB", read_matlab, .has_members = true, .may_end_in_frames = true, \
        .magics = {"@124 ~\1IM", "@124 ~\2IM", "@124 \1~MI", "MATLAB ?.? MAT-file"}) \
    ROW(".npz", read_npz, .has_members = true, .magics = {"PK\3\4", "PK\5\6"}) \
    ROW("TIFF", read_tiff, .has_members = true, .is_picture = true, \
        .magics = {"II*~", "MM~*", "II+~", "MM~+"}) \
    ROW("PNG", read_png, .is_picture = true, .magics = {"\x89PNG"}) \
    ROW("BMP", read_bmp, .is_picture = true, .magics = {"BM??????????~~?~~~"}) \
    ROW("HDF5", read_hdf5, .has_members = true, \
        .magics = {"\x89HDF", "@512 \x89HDF\r\n", "@1024 \x89HDF\r\n", "@2048 \x89HDF\r\n"}) \
    ROW("PGM", read_netpbm, .is_picture = true, .magics = {"P7\nWIDTH "}, .recognises = is_netpbm)
// clang-format on
