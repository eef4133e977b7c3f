/* The element ABI. A simple element is a kernel.h (see kickdrift/kernel.h) and this much C:
 *
 *   #include "kernel.h"
 *   #include <kickdrift/plugin.h>
 *
 *   typedef struct { double voltage; } settings;          // the core fills it from the lattice
 *   static const kd_parameter parameters[] = {            // KD_PROGRAM may change with the turn
 *       {KD_PARAMETER(settings, voltage, KD_PROGRAM), .unit = "V", .help = "its gain"}, {0}};
 *
 *   static bool create(void *self, kd_setup *setup)       // once: checks, and adds the stages
 *   {
 *       return setup->add_map(setup, "kick");             // or setup->fail(setup, "voltage", ...)
 *   }
 *   static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
 *   {                                                     // for each turn: the kernel's numbers
 *       ((kd_constants *)constants)->gain = reference->charge * ((const settings *)self)->voltage;
 *   }
 *   const kd_plugin KD_PLUGIN = {
 *       KD_PLUGIN_HEADER, .kind = KD_ELEMENT, .type = "mine", .version = "1.0", .help = "A kick",
 *       .parameters = parameters, .self_size = sizeof(settings), .create = create, .turn = turn};
 *
 * A plugin links against nothing of Kickdrift's. Its C file is compiled once for each precision, so
 * all in it but the table is static. Trackers may run in several threads: keep no global state.
 *
 * Limits: a kernel file has 12 columns and 12 buffers, and a sum stage 15 terms. A beam has 32
 * columns, a buffer 2^31 - 1 items, and the constants of all elements 2 GiB in a turn. Buffers that
 * no stage of the plugin names are not counted.
 *
 * kd_plugin and kd_setup gain no more members. Each new ability is a table with a header in
 * kickdrift/ext, which either side asks for by name through its `extension`.
 */
#ifndef KICKDRIFT_PLUGIN_H
#define KICKDRIFT_PLUGIN_H

#include <kickdrift/plugin/parameters.h> /* lists, tables, choices, defaults and ranges */
#include <kickdrift/plugin/setup.h>      /* buffers, deposits, solves, monitors and matching */
#include <kickdrift/plugin/table.h>      /* traits: of RF, arcs, sources and distributions */
#include <kickdrift/reference.h>         /* the energy, the period and the like in a turn */

#endif
