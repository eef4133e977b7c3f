/* A plugin of another ABI or, with NO_PLUGIN, a library that is none. */
#include <kickdrift/plugin.h>

#ifdef NO_PLUGIN
__attribute__((visibility("default"))) const int something_else = 1;
#else
const kd_plugin kd_plugin_entry = {.abi_version = KD_ABI_VERSION + 41, .size = sizeof(kd_plugin)};
#endif
