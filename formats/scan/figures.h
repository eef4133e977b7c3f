/* The figures that a scan gives of each member's last beam. */
#pragma once

#include <stddef.h>

typedef enum {
    FIGURE_ALIVE,
    FIGURE_MEAN_DT,
    FIGURE_SIGMA_DT,
    FIGURE_MEAN_DE,
    FIGURE_SIGMA_DE,
    FIGURE_EMITTANCE,
    FIGURE_MEAN_X, /* with its sigma and its emittance, and then the three of y */
    FIGURE_LOST = FIGURE_MEAN_X + 6,
    FIGURE_OUTSIDE,
    FIGURE_NOT_FINITE,
    FIGURE_WAITING,
    FIGURE_MOMENTUM,
    FIGURE_TURNS_DONE,
    FIGURES
} scan_figure;

static const struct {
    const char *name, *unit;
    const char *column; /* without which there is no such figure; or NULL */
} scan_figures[FIGURES] = {
    {"alive", "", NULL},     {"mean_dt", "s", NULL},     {"sigma_dt", "s", NULL},
    {"mean_dE", "eV", NULL}, {"sigma_dE", "eV", NULL},   {"emittance", "eV s", NULL},
    {"mean_x", "m", "px"},   {"sigma_x", "m", "px"},     {"emittance_x", "m", "px"},
    {"mean_y", "m", "py"},   {"sigma_y", "m", "py"},     {"emittance_y", "m", "py"},
    {"lost", "", NULL},      {"outside", "", NULL},      {"not_finite", "", NULL},
    {"waiting", "", NULL},   {"momentum", "eV/c", NULL}, {"turns_done", "", NULL}};

/* Those of the table that kickdrift dynamic-aperture saves. */
static const char *const aperture_figures[] = {
    "aperture_min", "aperture_mean", "x_low",     "x_high",     "y_high",
    "area",         "resolution",    "delta_low", "delta_high", NULL};
