/* Elements that the core adds to another: it finds their plugins by trait. */
#include "model.h"

static kd_element *add_companion(kd_model *model, const kd_element *host, const kd_plugin *plugin,
                                 json_t *object, GError **error)
{
    kd_element *companion = g_new0(kd_element, 1);
    kd_element_init(companion, host->binding.element);
    g_ptr_array_add(model->companions, companion);
    companion->instance = (kd_instance){
        plugin, kd_reader_keep(&model->reader, g_malloc0(plugin->self_size)), host->instance.place};
    model->reader.self = companion->instance.self;
    model->reader.owner = model->reader.owner ? host->instance.place : NULL;
    const bool done =
        kd_read_parameters(&model->reader, object, plugin->parameters, host->instance.plugin,
                           companion->instance.self, host->instance.place, error);
    model->reader.self = NULL;
    return done ? companion : NULL;
}

bool kd_read_wrapped(kd_model *model, json_t *object, kd_element *element, const kd_place *place,
                     GError **error)
{
    kd_reader *reader = &model->reader;
    const kd_plugin *wrapper =
        kd_registry_find_companion(reader->registry, true, reader->precision);
    if (!kd_read_instance(reader, object, KD_ELEMENT, wrapper, &element->instance, place, error))
        return false;
    for (const kd_parameter *key = wrapper ? wrapper->parameters : NULL; key && key->name; key++)
        if (json_object_get(object, key->name) &&
            !kd_plugin_has_key(element->instance.plugin, key->name))
            return (element->wrapper = add_companion(model, element, wrapper, object, error));
    return true;
}

bool kd_element_add_stepper(kd_model *model, kd_element *element, GError **error)
{
    const kd_plugin *plugin =
        kd_registry_find_companion(model->reader.registry, false, model->reader.precision);
    g_autoptr(json_t) defaults = json_object();
    if (!plugin)
        return kd_fail_at(error, element->instance.place,
                          "no plugin can step the reference here; install the bundled ones");
    if (!(element->stepper = add_companion(model, element, plugin, defaults, error)))
        return false;
    element->stepper->name = element->name;
    return kd_element_create(model, element->stepper, error);
}
