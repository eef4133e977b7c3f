#include "module.h"

#include "hdf.h"

#include <hdf5.h>

/* HDF5 is not always built for threads. */
static GMutex one_user;
/* The host program's own handler of errors. */
static H5E_auto2_t handler;
static void *handler_data;
static bool has_handler;

static void enter(void)
{
    g_mutex_lock(&one_user);
    has_handler = H5Eget_auto2(H5E_DEFAULT, &handler, &handler_data) >= 0;
    (void)H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static void leave(void)
{
    if (has_handler)
        (void)H5Eset_auto2(H5E_DEFAULT, handler, handler_data);
    g_mutex_unlock(&one_user);
}

const kd_hdf5_module kd_hdf5_entry = {.version = PACKAGE_VERSION,
                                      .enter = enter,
                                      .leave = leave,
                                      .find_kind = hdf_find_kind,
                                      .read_beam = kd_openpmd_read,
                                      .write_beam = write_beam_openpmd,
                                      .new_run = run_file_new,
                                      .is_sound = run_file_is_sound,
                                      .get_shortage = run_file_get_shortage,
                                      .add_record = run_file_add_record,
                                      .conclude = run_file_conclude,
                                      .close = run_file_close,
                                      .new_scan = scan_file_new,
                                      .conclude_scan = scan_file_conclude,
                                      .get_scan_fault = scan_file_get_fault,
                                      .add_scan_record = scan_file_add_record,
                                      .flush_scan = scan_file_flush,
                                      .free_scan = scan_file_free};
