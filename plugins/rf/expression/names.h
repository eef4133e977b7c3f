/* The names that are built into an expression. Only expression.c includes it. */
#pragma once

typedef struct {
    const char *name;
    int arguments;
    int operation;
    size_t index; /* a column, or bytes into the reference */
    double number;
    /* A function that the kernel lacks, of its arguments a and b, and of c, which is `helper`. */
    const char *formula, *helper;
} built_in;

/* clang-format off */
#define REFERENCE(member) {#member, 0, OF_REFERENCE, .index = offsetof(kd_reference, member)}
#define FUNCTION(name, arguments, operation) {name, arguments, operation, .index = 0}

static const built_in names[] = {
    {"dt", 0, COLUMN, .index = DT}, {"dE", 0, COLUMN, .index = DE}, {"pi", 0, NUMBER, .number = KD_PI},
    FUNCTION("turn", 0, TURN), REFERENCE(time), REFERENCE(period), REFERENCE(energy),
    REFERENCE(momentum), REFERENCE(beta), REFERENCE(gamma), REFERENCE(slip_factor), REFERENCE(mass),
    REFERENCE(charge), REFERENCE(circumference),
    FUNCTION("sin", 1, SIN), FUNCTION("cos", 1, COS), {"tan", 1, .formula = "sin(a) / cos(a)"},
    FUNCTION("exp", 1, EXP), FUNCTION("log", 1, LOG), FUNCTION("sqrt", 1, SQRT),
    FUNCTION("abs", 1, ABS), FUNCTION("floor", 1, FLOOR), FUNCTION("sign", 1, SIGN),
    FUNCTION("min", 2, MINIMUM), FUNCTION("max", 2, MAXIMUM),

    {"x", 0, COLUMN, .index = X}, {"px", 0, COLUMN, .index = PX},
    {"y", 0, COLUMN, .index = Y}, {"py", 0, COLUMN, .index = PY},
    REFERENCE(weight), {"inf", 0, NUMBER, .number = INFINITY}, {"nan", 0, NUMBER, .number = NAN},
    FUNCTION("where", 3, WHERE), {"not", 1, .formula = "a == 0"},
    {"random_normal", 2, NORMAL, .formula = "a + b * c"},
    {"random_uniform", 2, UNIFORM, .formula = "a + (b - a) * c"},
    FUNCTION("pow", 2, POW), FUNCTION("mod", 2, MOD), FUNCTION("round", 1, ROUND),
    {"ceil", 1, .formula = "-floor(-a)"},
    {"hypot", 2, .formula = "where(c > 0 and c < inf, c * sqrt(1 + (min(abs(a), abs(b)) / c)^2), c)",
     .helper = "max(abs(a), abs(b))"},
    FUNCTION("atan2", 2, ATAN2), {"atan", 1, .formula = "atan2(a, 1)"},
    {"asin", 1, .formula = "atan2(a, sqrt((1 - a) * (1 + a)))"},
    {"acos", 1, .formula = "atan2(sqrt((1 - a) * (1 + a)), a)"},
    {"sinc", 1, .formula = "where(abs(a) < 1e-8, 1, sin(a) / a)"},
    {"log10", 1, .formula = "log(a) / log(10)"},
    /* Kahan's forms, in which the rounding of c cancels. */
    {"expm1", 1, .formula = "where(abs(a) > 1, c - 1, where(c == 1, a, (c - 1) * a / log(c)))",
     .helper = "exp(a)"},
    {"log1p", 1, .formula = "where(1 + a == 1, a, where(a > 1, c, c * a / (1 + a - 1)))",
     .helper = "log(1 + a)"},
    {"sinh", 1, .formula = "sign(a) * c * (0.5 + 0.5 / (c + 1))", .helper = "expm1(abs(a))"},
    {"cosh", 1, .formula = "0.5 * c + 0.5 / c", .helper = "exp(abs(a))"},
    {"tanh", 1, .formula = "sign(a) * abs(c) / (c + 2)", .helper = "expm1(-2 * abs(a))"},

    FUNCTION("<", 2, LESS), FUNCTION("<=", 2, AT_MOST), {">", 2, .formula = "b < a"},
    {">=", 2, .formula = "b <= a"}, FUNCTION("==", 2, EQUAL), FUNCTION("!=", 2, UNEQUAL),
    {"and", 2, .formula = "where(a, b != 0, 0)"}, {"or", 2, .formula = "where(a, 1, b != 0)"}};
/* clang-format on */

/* A parameter may not have one of the first names, except beside statements. The operators stand
 * last. */
enum { NAMES = sizeof names / sizeof *names, RESERVED_NAMES = 25, OPERATORS = 8 };

static const char *const standard_columns[OWN_COLUMN] = {"dt", "dE", "x", "px", "y", "py"};

/* What follows the prefix, or NULL if the text has another start. */
static const char *after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Its index, or NONE. Columns also go by "p.NAME", and the reference by "reference.NAME". */
static int find_built_in(const char *name)
{
    for (int i = 0; i < NAMES; i++) {
        const int operation = names[i].operation;
        const char *rest = operation == COLUMN ? after("p.", name)
                           : operation == TURN || operation == OF_REFERENCE
                               ? after("reference.", name)
                               : NULL;
        if (strcmp(names[i].name, rest ? rest : name) == 0)
            return i;
    }
    return NONE;
}

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LETTERS "_0123456789"
#define SPACE " \t\r\n"

static bool is_word(const char *text)
{
    return text[0] && !strchr("0123456789", text[0]) && !text[strspn(text, WORD)];
}
