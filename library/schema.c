/* A JSON Schema of lattices: the fixed frame, and the rest from the plugins' declarations. */
#include "core/lattice/ring.h"

#include <string.h>

/* clang-format off */
static const char frame[] = KD_JSON({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "Kickdrift lattice",
  "type": "object", "additionalProperties": false, "required": ["format", "ring", "elements"],
  "properties": {
    "$schema": {"type": "string"}, "comment": {}, "format": {"const": 1},
    "ring": {
      "type": "object", "additionalProperties": false, "required": ["particle"],
      "allOf": [
        {"oneOf": [{"required": ["momentum"]}, {"required": ["total_energy"]},
                   {"required": ["kinetic_energy"]}, {"required": ["magnetic_field", "bending_radius"]}]},
        {"not": {"required": ["gamma_transition", "momentum_compaction"]}}],
      "properties": {
        "comment": {},
        "particle": {"anyOf": [
          {"$ref": "#/definitions/species"},
          {"type": "object", "additionalProperties": false, "required": ["mass", "charge"],
           "properties": {"comment": {}, "charge": {"type": ["number", "string"], "description": "e"},
                          "mass": {"type": ["number", "string"], "exclusiveMinimum": 0, "description": "eV"}}}]},
        "circumference": {"type": ["number", "string"], "exclusiveMinimum": 0, "description": "m"},
        "momentum": {"allOf": [{"$ref": "#/definitions/positive"}], "description": "eV/c"},
        "total_energy": {"allOf": [{"$ref": "#/definitions/positive"}], "description": "eV"},
        "kinetic_energy": {"allOf": [{"$ref": "#/definitions/positive"}], "description": "eV"},
        "magnetic_field": {"allOf": [{"$ref": "#/definitions/positive"}], "description": "T"},
        "bending_radius": {"type": ["number", "string"], "exclusiveMinimum": 0, "description": "m"},
        "gamma_transition": {"$ref": "#/definitions/positive"},
        "momentum_compaction": {"anyOf": [
          {"$ref": "#/definitions/any"},
          {"type": "array", "minItems": 1, "maxItems": 3, "items": {"$ref": "#/definitions/any"}}]},
        "start_time": {"type": ["number", "string"], "default": 0, "description": "s, the clock in turn 0"},
        "simplify": {"type": "boolean", "default": true},
        "runaway_bound": {"type": ["number", "string"], "minimum": 1, "maximum": 1e15, "default": 1},
        "radiation": {"enum": ["none", "mean", "quantum"], "default": "none"},
        "radiation_seed": {"type": "integer", "minimum": 0, "maximum": 4294967295, "default": 1},
        "taper": {"type": "boolean", "default": false},
        "periodic": {"type": "boolean", "default": false}}},
    "beam": {
      "type": "object", "additionalProperties": false,
      "dependencies": {"particles": ["distribution"], "distribution": ["particles"],
                       "file": {"propertyNames": {"enum": ["file", "columns", "scale", "intensity", "comment"]}},
                       "columns": ["file"], "scale": ["file"]},
      "properties": {
        "comment": {},
        "intensity": {"type": ["number", "string"], "minimum": 0, "description": "real particles in all bunches"},
        "file": {"type": "string", "description": "a table with the columns dt and dE, or openPMD (.h5)"},
        "columns": {"$ref": "#/definitions/columns"}, "scale": {"$ref": "#/definitions/scale"},
        "particles": {"type": ["integer", "string"], "minimum": 1, "description": "macroparticles in all bunches"},
        "distribution": {"$ref": "#/definitions/distribution"},
        "offset_dt": {"$ref": "#/definitions/numbers"}, "offset_dE": {"$ref": "#/definitions/numbers"},
        "bunches": {
          "type": "object", "additionalProperties": false,
          "properties": {"comment": {}, "count": {"type": ["integer", "string"], "minimum": 1},
                         "spacing": {"type": ["integer", "string"], "minimum": 1, "description": "buckets"},
                         "buckets": {"$ref": "#/definitions/numbers"},
                         "intensities": {"$ref": "#/definitions/numbers"},
                         "turns": {"$ref": "#/definitions/numbers"}}}}},
    "transfer": {
      "type": "object", "additionalProperties": false, "description": "what happens to a beam from a file on its way into the ring",
      "properties": {"comment": {}, "reference": {"enum": ["warn", "convert", "keep"], "default": "warn"},
                     "momentum": {"type": ["number", "string"], "exclusiveMinimum": 0, "description": "eV/c, of the reference in the file"},
                     "center": {"type": "boolean", "default": false},
                     "offset_dt": {"type": ["number", "string"]}, "offset_dE": {"type": ["number", "string"]},
                     "copies": {"type": ["integer", "string"], "minimum": 1},
                     "spacing": {"type": ["integer", "string"], "minimum": 1, "description": "buckets"}}},
    "turns": {"type": ["integer", "string"], "minimum": 0},
    "variables": {"type": "object", "description": "numbers, formulas and programs, by name; a formula of them may stand for any number",
                  "propertyNames": {"pattern": "^[A-Za-z_][A-Za-z0-9_.]*$"},
                  "properties": {"comment": {}}, "additionalProperties": {"$ref": "#/definitions/any"}},
    "include": {"type": ["string", "array"], "items": {"type": "string"}, "description": "files of definitions and variables"},
    "definitions": {"type": "object", "properties": {"comment": {}}, "additionalProperties": {"$ref": "#/definitions/item"}},
    "changes": {"type": "object", "properties": {"comment": {}}, "additionalProperties": {"type": "object"}, "description": "keys that differ in single copies, by their names"},
    "spread": {"type": "object", "required": ["count", "element"], "additionalProperties": false, "description": "copies of an element round the ring, each with its span",
               "properties": {"comment": {}, "count": {"type": ["integer", "string"], "minimum": 1}, "element": {"type": "object", "required": ["type"]}}},
    "elements": {"$ref": "#/definitions/list"}},
  "definitions": {
    "list": {"type": "array", "minItems": 1, "items": {"$ref": "#/definitions/item"}},
    "item": {
      "if": {"type": "object", "not": {"anyOf": [{"required": ["use"]}, {"required": ["elements"]}, {"required": ["include"]}]}},
      "then": {"$ref": "#/definitions/element"},
      "else": {"anyOf": [
        {"type": "string"}, {"$ref": "#/definitions/list"},
        {"type": "object", "required": ["use"], "properties": {"use": {"type": "string"}}},
        {"type": "object", "additionalProperties": false,
         "properties": {"comment": {}, "$file": {"type": "string"}, "repeat": {"type": ["integer", "string"], "minimum": 1},
                        "include": {"type": "string"}, "elements": {"$ref": "#/definitions/list"}}}]}},
    "any": {"anyOf": [{"type": ["number", "string"]}, {"$ref": "#/definitions/program"}]},
    "positive": {"anyOf": [{"type": ["number", "string"], "exclusiveMinimum": 0}, {"$ref": "#/definitions/program"}]},
    "numbers": {"type": ["number", "string", "array"], "minItems": 1, "items": {"type": ["number", "string"]}},
    "columns": {"type": "array", "minItems": 1, "items": {"type": ["string", "null"]},
                "description": "a name, with any unit, for each column of the file; null passes one over"},
    "scale": {"type": "object", "properties": {"comment": {}}, "additionalProperties": {"type": ["number", "string"]},
              "description": "by column, its unit, or the factor that takes it to the unit of the lattice"},
    "program": {
      "type": "object", "additionalProperties": false,
      "oneOf": [{"required": ["turn", "value"]}, {"required": ["time", "value"]}, {"required": ["file"]}],
      "dependencies": {"columns": ["file"], "scale": ["file"]},
      "properties": {"comment": {}, "file": {"type": "string"}, "turn": {"$ref": "#/definitions/numbers"},
                     "smooth": {"type": "boolean", "default": false},
                     "columns": {"$ref": "#/definitions/columns"}, "scale": {"$ref": "#/definitions/scale"},
                     "time": {"$ref": "#/definitions/numbers"}, "value": {"$ref": "#/definitions/numbers"}}}}
});
/* clang-format on */

static json_t *reference_to(const char *name)
{
    return json_pack("{ss+}", "$ref", "#/definitions/", name);
}

/* A string is a formula. */
static json_t *number_in(const char *type, kd_range range)
{
    json_t *schema = json_pack("{s[ss]}", "type", type, "string");
    if (range.kind != KD_RANGE_ANY)
        json_object_set_new(schema, range.kind == KD_RANGE_ABOVE ? "exclusiveMinimum" : "minimum",
                            json_real(range.low));
    if (range.kind == KD_RANGE_BETWEEN)
        json_object_set_new(schema, "maximum", json_real(range.high));
    return schema;
}

static json_t *program_in(kd_range range)
{
    return json_pack("{s[oo]}", "anyOf", number_in("number", range), reference_to("program"));
}

static json_t *list_of(const char *const *words)
{
    json_t *list = json_array();
    for (; *words; words++)
        json_array_append_new(list, json_string(*words));
    return list;
}

/* JSON Schema has no flag to ignore the letter case, so each letter becomes a class. */
static json_t *pattern_of(const json_t *words)
{
    g_autoptr(GString) pattern = g_string_new("^(");
    for (size_t i = 0; i < json_array_size(words); i++) {
        g_string_append(pattern, i ? "|" : "");
        for (const char *at = json_string_value(json_array_get(words, i)); at && *at; at++)
            if (g_ascii_isalpha(*at))
                g_string_append_printf(pattern, "[%c%c]", g_ascii_toupper(*at),
                                       g_ascii_tolower(*at));
            else
                g_string_append_printf(pattern, "%s%c", strchr("\\^$.|?*+()[]{}", *at) ? "\\" : "",
                                       *at);
    }
    return json_pack("{ssss+}", "type", "string", "pattern", pattern->str, ")$");
}

/* Takes the list, from which editors complete. */
static json_t *one_of(json_t *words)
{
    return json_pack("{s[{so}o]}", "anyOf", "enum", words, pattern_of(words));
}

static json_t *object_of(const kd_parameter *parameters);

static json_t *value_of(const kd_parameter *parameter)
{
    switch (parameter->type) {
    case KD_NUMBER:
        return number_in("number", parameter->range);
    case KD_PROGRAM:
        return program_in(parameter->range);
    case KD_INTEGER:
        return parameter->words
                   ? json_pack("{s[oo]}", "anyOf", number_in("integer", parameter->range),
                               one_of(list_of(parameter->words)))
                   : number_in("integer", parameter->range);
    case KD_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case KD_CHOICE:
        return one_of(list_of(parameter->words));
    case KD_TEXT:
    case KD_TABLE:
        return json_pack("{ss}", "type", "string");
    case KD_NAMES:
        return json_pack("{s[{ss}{sssis{ss}}]}", "anyOf", "type", "string", "type", "array",
                         "minItems", 1, "items", "type", "string");
    case KD_NUMBERS:
        return json_pack("{s[o{sssiso}]}", "anyOf", number_in("number", parameter->range), "type",
                         "array", "minItems", 1, "items", number_in("number", parameter->range));
    case KD_OBJECT:
        return object_of(parameter->members);
    case KD_SOURCES:
        return json_pack("{sssiso}", "type", "array", "minItems", 1, "items",
                         reference_to("source"));
    case KD_PROGRAMS:
        return json_pack("{sss{s{}}so}", "type", "object", "properties", "comment",
                         "additionalProperties", program_in(parameter->range));
    }
    return NULL;
}

static void add_parameter(json_t *object, const kd_parameter *parameter)
{
    json_t *properties = json_object_get(object, "properties"), *value = value_of(parameter);
    const bool required = !parameter->fallback && !parameter->absent;
    g_autofree char *unit = parameter->unit ? g_strdup_printf(" (%s)", parameter->unit) : NULL;
    g_autofree char *help =
        g_strconcat(parameter->help ? parameter->help : "", unit ? unit : "",
                    parameter->absent ? "; if left out: " : NULL, parameter->absent, NULL);
    json_object_set_new(value, "description", json_string(help));
    if (parameter->fallback)
        json_object_set_new(value, "default",
                            json_loads(parameter->fallback, JSON_DECODE_ANY, NULL));
    json_object_set_new(properties, parameter->name, value);
    if (parameter->type != KD_TABLE) {
        if (required)
            json_array_append_new(json_object_get(object, "required"),
                                  json_string(parameter->name));
        return;
    }
    for (const char *const *column = parameter->words; *column; column++)
        json_object_set_new(properties, *column, reference_to("numbers"));
    json_object_set_new(properties, "columns", reference_to("columns"));
    json_object_set_new(properties, "scale", reference_to("scale"));
    json_object_set_new(
        object, "dependencies",
        json_pack("{s[s]s[s]}", "columns", parameter->name, "scale", parameter->name));
    if (required)
        json_object_set_new(object, "oneOf",
                            json_pack("[{s[s]}{so}]", "required", parameter->name, "required",
                                      list_of(parameter->sparse ? KD_WORDS(parameter->words[0])
                                                                : parameter->words)));
}

static json_t *object_of(const kd_parameter *parameters)
{
    json_t *object = json_pack("{sssbs[]s{s{}}}", "type", "object", "additionalProperties", false,
                               "required", "properties", "comment");
    for (; parameters && parameters->name; parameters++)
        add_parameter(object, parameters);
    return object;
}

static void add_shared_keys(json_t *object, const kd_registry *registry, const kd_plugin *plugin)
{
    const kd_plugin *wrapper = NULL;
    json_object_update_new(
        json_object_get(object, "properties"),
        json_pack("{s{ss}s{ss}}", "stop", "type", "boolean", KD_FILE_KEY, "type", "string"));
    for (size_t i = 0; (wrapper = kd_registry_get_plugin(registry, i)) && !wrapper->wraps;)
        i++;
    for (const kd_parameter *key = wrapper ? wrapper->parameters : NULL; key && key->name; key++)
        if (!kd_plugin_has_key(plugin, key->name))
            add_parameter(object, key);
}

static const char *const kinds[] = {
    [KD_ELEMENT] = "element", [KD_SOURCE] = "source", [KD_DISTRIBUTION] = "distribution"};

/* Takes both: if the "type" fits the one, the object must fit the other. */
static json_t *case_of(json_t *type, json_t *object)
{
    return json_pack("{s{s[s]s{so}}so}", "if", "required", "type", "properties", "type", type,
                     "then", object);
}

/* The "type" chooses the keys, which is the form that editors complete and explain best. */
static json_t *any_of_kind(const kd_registry *registry, kd_kind kind)
{
    json_t *types = json_array(), *cases = json_array();
    const kd_plugin *plugin = NULL;
    for (size_t i = 0; (plugin = kd_registry_get_plugin(registry, i)); i++) {
        if (plugin->kind != kind)
            continue;
        json_t *object = object_of(plugin->parameters);
        json_object_update_new(json_object_get(object, "properties"),
                               json_pack("{s{ss}s{ss}}", "type", "description", plugin->help,
                                         "name", "type", "string"));
        if (kind == KD_ELEMENT)
            add_shared_keys(object, registry, plugin);
        json_array_append_new(types, json_string(plugin->type));
        g_autoptr(json_t) word = json_pack("[s]", plugin->type);
        g_autofree char *keys =
            g_strdup_printf("%s/allOf/%zu/then", kinds[kind], json_array_size(cases));
        json_t *exact = case_of(json_pack("{ss}", "const", plugin->type), object);
        json_object_set_new(exact, "else", case_of(pattern_of(word), reference_to(keys)));
        json_array_append_new(cases, exact);
    }
    return json_pack("{sss[s]s{so}so}", "type", "object", "required", "type", "properties", "type",
                     one_of(types), "allOf", cases);
}

char *kd_registry_get_schema(const kd_registry *registry)
{
    KD_ENTER(NULL, NULL, registry);
    g_autoptr(json_t) schema = json_loads(frame, 0, NULL);
    json_t *definitions = json_object_get(schema, "definitions"), *species = json_array();
    for (size_t i = 0; kd_ring_species(i); i++)
        json_array_append_new(species, json_string(kd_ring_species(i)));
    json_object_set_new(definitions, "species", one_of(species));
    for (kd_kind kind = KD_ELEMENT; kind <= KD_DISTRIBUTION; kind++)
        json_object_set_new(definitions, kinds[kind], any_of_kind(registry, kind));
    return kd_lattice_to_json(&(kd_lattice){.root = schema});
}
