#include "company.h"

#include "cuda_kind.h"

/* Spare bytes beyond which a request that none of them fits shows that they are not wanted. */
static const size_t most_unwanted = (size_t)1 << 30;

typedef struct {
    GMutex lock; /* held while it loads, which may take a compilation */
    CUmodule module;
    GError *failure;
} module_entry;

void *kd_cuda_found_company(int members)
{
    kd_company *company = g_new0(kd_company, 1);
    g_atomic_ref_count_init(&company->references);
    g_mutex_init(&company->lock);
    company->members = members;
    company->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    company->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    company->streams = g_ptr_array_new();
    company->spare = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    return company;
}

/* The first to come chooses the context. */
static bool admits(kd_company *company, const kd_context *context)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&company->lock);
    if (!company->context.driver) {
        company->context = *context;
        company->convoy = company->members > 1 ? kd_convoy_new(&company->context) : NULL;
    }
    return company->context.context == context->context &&
           company->context.ordinal == context->ordinal;
}

kd_company *kd_company_join(kd_company *company, const kd_context *context)
{
    if (company && admits(company, context)) {
        g_atomic_ref_count_inc(&company->references);
        return company;
    }
    company = kd_cuda_found_company(1);
    company->context = *context;
    return company;
}

/* Failures here show again in the next call that can report them. */
static void free_spare(kd_company *company)
{
    GHashTableIter sizes;
    g_hash_table_iter_init(&sizes, company->spare);
    for (GPtrArray *blocks; g_hash_table_iter_next(&sizes, NULL, (void **)&blocks);)
        for (guint i = 0; i < blocks->len; i++)
            (void)company->context.driver->cuMemFree(kd_address(blocks->pdata[i]));
    g_hash_table_remove_all(company->spare);
    company->spare_bytes = 0;
    company->room = 0;
}

void kd_cuda_leave_company(void *shared)
{
    kd_company *company = shared;
    if (!g_atomic_ref_count_dec(&company->references))
        return;
    const bool entered = company->context.driver && kd_context_enter(&company->context, NULL);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, company->modules);
    for (module_entry *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        if (entered && entry->module)
            (void)company->context.driver->cuModuleUnload(entry->module);
        g_clear_error(&entry->failure);
        g_mutex_clear(&entry->lock);
    }
    g_clear_pointer(&company->convoy, kd_convoy_free);
    for (guint i = 0; entered && i < company->streams->len; i++)
        (void)company->context.driver->cuStreamDestroy(company->streams->pdata[i]);
    free_spare(company);
    if (entered)
        kd_context_leave(&company->context, true, NULL);
    g_hash_table_unref(company->modules);
    g_hash_table_unref(company->functions);
    g_ptr_array_unref(company->streams);
    g_hash_table_unref(company->spare);
    g_mutex_clear(&company->lock);
    g_free(company);
}

CUmodule kd_company_get_module(kd_company *company, const char *key, kd_module_loader *load,
                               const void *what, GError **error)
{
    g_mutex_lock(&company->lock);
    module_entry *entry = g_hash_table_lookup(company->modules, key);
    if (!entry) {
        g_hash_table_insert(company->modules, g_strdup(key), entry = g_new0(module_entry, 1));
        g_mutex_init(&entry->lock);
    }
    g_mutex_unlock(&company->lock);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&entry->lock);
    while (!entry->module && !entry->failure &&
           !load(&company->context, what, &entry->module, &entry->failure)) {
        entry->module = NULL;
        /* It may have lacked the memory that is spare. */
        g_autoptr(GMutexLocker) all = g_mutex_locker_new(&company->lock);
        if (company->spare_bytes > 0)
            g_clear_error(&entry->failure);
        free_spare(company);
    }
    if (entry->failure)
        kd_set_error(error, (kd_error_kind)entry->failure->code, "%s", entry->failure->message);
    return entry->module;
}

CUfunction kd_company_get_function(kd_company *company, CUmodule module, const char *name,
                                   int shared_bytes, GError **error)
{
    const kd_context *context = &company->context;
    g_autofree char *key = g_strdup_printf("%p %s", (void *)module, name);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&company->lock);
    CUfunction function = g_hash_table_lookup(company->functions, key);
    if (function)
        return function;
    if (!KD_DRIVER(context, error, cuModuleGetFunction, &function, module, name) ||
        (shared_bytes > 0 &&
         !KD_DRIVER(context, error, cuFuncSetAttribute, function,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)))
        return NULL;
    g_hash_table_insert(company->functions, g_steal_pointer(&key), function);
    return function;
}

CUstream kd_company_take_stream(kd_company *company, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&company->lock);
    CUstream stream = NULL;
    if (company->streams->len > 0)
        return g_ptr_array_steal_index_fast(company->streams, company->streams->len - 1);
    return KD_DRIVER(&company->context, error, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING)
               ? stream
               : NULL;
}

void kd_company_hand_back_stream(kd_company *company, CUstream stream)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&company->lock);
    g_ptr_array_add(company->streams, stream);
}

CUresult kd_company_take_memory(kd_company *company, size_t bytes, CUdeviceptr *address)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&company->lock);
    GPtrArray *blocks = g_hash_table_lookup(company->spare, GSIZE_TO_POINTER(bytes));
    if (blocks && blocks->len > 0) {
        *address = kd_address(g_ptr_array_steal_index_fast(blocks, blocks->len - 1));
        company->spare_bytes -= bytes;
        return CUDA_SUCCESS;
    }
    if (company->spare_bytes > most_unwanted)
        free_spare(company);
    company->taken += (double)bytes;
    const CUresult result = company->context.driver->cuMemAlloc(address, bytes);
    if (result != CUDA_ERROR_OUT_OF_MEMORY || company->spare_bytes == 0)
        return result;
    free_spare(company);
    return company->context.driver->cuMemAlloc(address, bytes);
}

void kd_company_hand_back(kd_company *company, size_t bytes, CUdeviceptr address)
{
    if (company->members == 1) {
        (void)company->context.driver->cuMemFree(address);
        return;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&company->lock);
    GPtrArray *blocks = g_hash_table_lookup(company->spare, GSIZE_TO_POINTER(bytes));
    if (!blocks)
        g_hash_table_insert(company->spare, GSIZE_TO_POINTER(bytes), blocks = g_ptr_array_new());
    g_ptr_array_add(blocks, kd_pointer(address));
    company->spare_bytes += bytes;
}

/* Asking the driver holds up all members, so they ask only after they have taken more. */
double kd_company_free_memory(kd_company *company)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&company->lock);
    if (company->members == 1 || !(company->taken < company->room / 16)) {
        company->room = kd_context_free_memory(&company->context);
        company->taken = 0;
    }
    return MIN(company->context.memory_limit,
               company->room - company->taken + (double)company->spare_bytes);
}
