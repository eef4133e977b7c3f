/* Maps that an element borrows from another plugin's kernel. The guest is an element that is in no
 * sequence and is never created: it only tells the back ends whose code such a stage runs. */
#include "creation.h"

#include <string.h>

static kd_element *find_guest(kd_setup *setup, const char *type)
{
    kd_model *model = of(setup)->model;
    const kd_element *host = of(setup)->element;
    for (guint i = 0; i < model->guests->len; i++)
        if (strcmp(((kd_element *)model->guests->pdata[i])->instance.plugin->type, type) == 0)
            return model->guests->pdata[i];
    const kd_plugin *plugin =
        kd_registry_lookup(model->reader.registry, type, KD_ELEMENT, model->reader.precision,
                           host->instance.place, &of(setup)->error);
    if (!plugin || !require(setup, plugin->code && !plugin->code->uses_motion,
                            "a guest needs a kernel without KD_MOTION, unlike ", type))
        return NULL;
    kd_element *guest = g_new0(kd_element, 1);
    kd_element_init(guest, host->binding.element);
    guest->instance = (kd_instance){plugin, NULL, host->instance.place};
    guest->name = host->name;
    g_ptr_array_add(model->guests, guest);
    if (!g_ptr_array_find(model->plugins, plugin, NULL))
        g_ptr_array_add(model->plugins, (kd_plugin *)plugin);
    return guest;
}

bool kd_add_guest_map(kd_setup *setup, const char *type, const char *function)
{
    kd_element *host = of(setup)->element;
    if (!require(setup, host && host != of(setup)->model->distribution && kd_element_code(host),
                 "only an element with a kernel of its own can have guests", ""))
        return false;
    kd_element *guest = find_guest(setup, type);
    const kd_stage_code *code = guest ? kd_element_code(guest)->stages : NULL;
    while (code && code->name && (strcmp(code->name, function) != 0 || code->kind != KD_CODE_map))
        code++;
    if (!code || !require(setup, code->name, "its guest has no map called ", function))
        return false;
    const kd_stage stage = {.kind = KD_STAGE_MAP, .element = guest, .every = 1, .code = code};
    g_array_append_val(host->stages, stage);
    return true;
}

bool kd_bind_guest(kd_setup *setup, kd_stage *stage)
{
    kd_element *host = of(setup)->element;
    const kd_code *code = kd_element_code(stage->element), *own = kd_element_code(host);
    stage->binding.element = host->binding.element;
    stage->own_constants = (uint32_t)host->constants_size;
    host->constants_size += code->constants_size;
    for (int k = 0; code->buffers[k].name; k++) {
        int i = 0;
        while (own->buffers[i].name && strcmp(own->buffers[i].name, code->buffers[k].name) != 0)
            i++;
        if (!require(setup,
                     !code->buffers[k].written && !own->buffers[i].written &&
                         !code->buffers[k].in_constants && !own->buffers[i].in_constants,
                     "it and its guest may only read the buffer ", code->buffers[k].name))
            return false;
        if (own->buffers[i].name && host->bound[i]) {
            stage->binding.buffer[k] = host->binding.buffer[i];
            stage->binding.has_buffers = true;
        }
    }
    return true;
}
