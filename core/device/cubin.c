#include "core/device/cubin.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

static const char MARK[] = "\0tiletune symbols"; // between two NULs
enum { ENTRY_FLAG = 0x10 };                      // in a __global__ function's st_other

void cubin_add_symbols(Text *cubin, const json_t *symbols) {
    text_append(cubin, MARK, sizeof MARK);
    text_add_json(cubin, symbols, 0);
}

static char *listed_symbol(const Text *cubin, const char *name) {
    const char *last_nul = memrchr(text_string(cubin), '\0', cubin->length);
    if (!last_nul || (size_t)(last_nul + 1 - cubin->bytes) < sizeof MARK ||
        memcmp(last_nul + 1 - sizeof MARK, MARK, sizeof MARK) != 0)
        return NULL;
    json_auto_t *symbols = json_loads(last_nul + 1, 0, NULL);
    return *json_text_at(symbols, name) ? string_copy(json_text_at(symbols, name)) : NULL;
}

static bool read_item(const Text *cubin, size_t start, size_t index, void *item, size_t size) {
    if (start > cubin->length || index >= (cubin->length - start) / size)
        return false;
    memcpy(item, cubin->bytes + start + index * size, size);
    return true;
}

typedef enum { KERNELS, VARIABLES, WRITABLE_VARIABLES } SymbolKind;

static bool is_in_writable_section(const Text *cubin, const Elf64_Ehdr *header, size_t index) {
    Elf64_Shdr section, names;
    if (index >= header->e_shnum ||
        !read_item(cubin, header->e_shoff, index, &section, sizeof section) ||
        !read_item(cubin, header->e_shoff, header->e_shstrndx, &names, sizeof names) ||
        names.sh_offset > cubin->length || section.sh_name >= cubin->length - names.sh_offset)
        return false;
    const char *name = cubin->bytes + names.sh_offset + section.sh_name;
    return string_starts_with(name, ".nv.global") || string_starts_with(name, ".bss") ||
           (string_starts_with(name, ".data") && !string_starts_with(name, ".data.rel.ro"));
}

// CUDA keeps literals, its maths tables, its atomics' traits and C++'s empty constants among the
// variables.
static bool is_compilers_own(const char *name, size_t size) {
    return *name == '$' || string_starts_with(name, "__") || strstr(name, "__nv_") ||
           (size == 1 && strstr(name, "_INTERNAL"));
}

static json_t *list_symbols(const Text *cubin, SymbolKind kind) {
    json_t *names = json_array();
    Elf64_Ehdr header;
    Elf64_Shdr table = {0}, strings;
    if (!read_item(cubin, 0, 0, &header, sizeof header))
        return names;
    for (size_t i = 0; i < header.e_shnum && table.sh_type != SHT_SYMTAB; i++)
        read_item(cubin, header.e_shoff, i, &table, sizeof table);
    if (table.sh_type != SHT_SYMTAB ||
        !read_item(cubin, header.e_shoff, table.sh_link, &strings, sizeof strings) ||
        strings.sh_offset > cubin->length)
        return names;
    Elf64_Sym symbol;
    for (size_t i = 0; i < table.sh_size / sizeof symbol &&
                       read_item(cubin, table.sh_offset, i, &symbol, sizeof symbol);
         i++) {
        int type = ELF64_ST_TYPE(symbol.st_info);
        bool wanted = kind == KERNELS ? type == STT_FUNC && symbol.st_other & ENTRY_FLAG
                                      : type != STT_FUNC && type != STT_SECTION && symbol.st_size;
        if (!wanted || symbol.st_name >= cubin->length - strings.sh_offset)
            continue;
        const char *name = cubin->bytes + strings.sh_offset + symbol.st_name;
        if (kind != WRITABLE_VARIABLES ||
            (is_in_writable_section(cubin, &header, symbol.st_shndx) &&
             !is_compilers_own(name, symbol.st_size)))
            json_array_append_new(names, json_printable(name));
    }
    return names;
}

static char *find(const Text *cubin, const char *name, bool is_kernel, Error *error) {
    char *listed = listed_symbol(cubin, name);
    if (listed)
        return listed;
    json_auto_t *all = list_symbols(cubin, is_kernel ? KERNELS : VARIABLES);
    AUTO_FREE const char **symbols = json_names(all);
    if (names_find(symbols, name) >= 0)
        return string_copy(name);
    // A C++ function outside any namespace is mangled to this, and then its parameters' types.
    AUTO_FREE char *prefix = string_printf("_Z%zu%s", strlen(name), name);
    const char *found = NULL;
    for (const char **symbol = symbols; *symbol; symbol++) {
        if (!string_starts_with(*symbol, prefix))
            continue;
        if (found) {
            error_set(error, ERROR_INPUT, "several kernels have this name; rename all but one");
            return NULL;
        }
        found = *symbol;
    }
    if (!found)
        error_set(error, ERROR_INPUT, "there is no such %s; if it is in a namespace%s, say so",
                  is_kernel ? "kernel" : "variable", is_kernel ? " or a template" : "");
    return found ? string_copy(found) : NULL;
}

char *cubin_find_kernel(const Text *cubin, const char *name, Error *error) {
    return find(cubin, name, true, error);
}

char *cubin_find_variable(const Text *cubin, const char *name, Error *error) {
    return find(cubin, name, false, error);
}

json_t *cubin_writable_variables(const Text *cubin) {
    return list_symbols(cubin, WRITABLE_VARIABLES);
}
