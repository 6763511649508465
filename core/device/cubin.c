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

// Returns the section's name, or NULL if there is no such section.
static const char *read_section(const Text *cubin, size_t index, Elf64_Shdr *section) {
    Elf64_Ehdr header;
    Elf64_Shdr names;
    if (!read_item(cubin, 0, 0, &header, sizeof header) || index >= header.e_shnum ||
        !read_item(cubin, header.e_shoff, index, section, sizeof *section) ||
        !read_item(cubin, header.e_shoff, header.e_shstrndx, &names, sizeof names) ||
        names.sh_offset > cubin->length || section->sh_name >= cubin->length - names.sh_offset)
        return NULL;
    return cubin->bytes + names.sh_offset + section->sh_name;
}

static bool is_in_writable_section(const Text *cubin, size_t index) {
    Elf64_Shdr section;
    const char *name = read_section(cubin, index, &section);
    if (!name)
        return false;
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
        if (kind != WRITABLE_VARIABLES || (is_in_writable_section(cubin, symbol.st_shndx) &&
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

// The section named PREFIX + SYMBOL, or a zeroed one.
static Elf64_Shdr find_section(const Text *cubin, const char *prefix, const char *symbol) {
    Elf64_Shdr section;
    const char *name;
    for (size_t i = 0; (name = read_section(cubin, i, &section)); i++)
        if (string_starts_with(name, prefix) && string_equal(name + strlen(prefix), symbol))
            return section;
    return (Elf64_Shdr){0};
}

// A record of a .nv.info section. Only those of SIZED_FORMAT have words after their head.
typedef struct {
    uint8_t format, kind;
    uint16_t size;
    uint32_t words[3];
} Attribute;

enum { SIZED_FORMAT = 4, ATTRIBUTE_HEAD = 4 };
enum { LAUNCH_BOUND = 0x05, PARAMETER = 0x17, REGISTER_COUNT = 0x2f, LARGE_PARAMETER = 0x45 };

static void take_attribute(const Attribute *attribute, uint32_t symbol_index, CubinKernel *kernel) {
    const uint32_t *words = attribute->words;
    size_t position = words[1] & UINT16_MAX;
    if (attribute->kind == REGISTER_COUNT && words[0] == symbol_index)
        kernel->registers = words[1];
    if (attribute->kind == LAUNCH_BOUND)
        kernel->launch_bound = (uint32_t)(words[0] * words[1] * words[2]);
    if (attribute->kind != PARAMETER && attribute->kind != LARGE_PARAMETER)
        return;
    kernel->parameter_count++;
    if (position < MOST_CUBIN_PARAMETERS)
        kernel->parameter_bytes[position] =
            attribute->kind == PARAMETER ? words[2] >> 18 : words[2] & UINT16_MAX;
}

static void read_attributes(const Text *cubin, Elf64_Shdr section, uint32_t symbol_index,
                            CubinKernel *kernel) {
    Attribute attribute;
    for (size_t at = 0; at < section.sh_size &&
                        read_item(cubin, section.sh_offset + at, 0, &attribute, sizeof attribute);
         at += ATTRIBUTE_HEAD + (attribute.format == SIZED_FORMAT ? attribute.size : 0))
        if (attribute.format == SIZED_FORMAT)
            take_attribute(&attribute, symbol_index, kernel);
}

CubinKernel cubin_describe_kernel(const Text *cubin, const char *symbol) {
    CubinKernel kernel = {.shared = (int64_t)find_section(cubin, ".nv.shared.", symbol).sh_size};
    uint32_t symbol_index = find_section(cubin, ".text.", symbol).sh_info & 0xffffff;
    read_attributes(cubin, find_section(cubin, ".nv.info", ""), symbol_index, &kernel);
    read_attributes(cubin, find_section(cubin, ".nv.info.", symbol), symbol_index, &kernel);
    return kernel;
}
