#include "workers/backends/cuda/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/error.h"

char *library_file(void *library) {
    struct link_map *map = NULL;
    char *path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? realpath(map->l_name, NULL) : NULL;
    return path ? path : string_copy("");
}

bool library_bind(void *library, const Symbol *symbols, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        memcpy(symbols[i].slot, &function, sizeof function);
        if (!function && !symbols[i].optional) {
            AUTO_FREE char *file = library_file(library);
            return fail(error, ERROR_ENVIRONMENT, "\"%s\" lacks %s; CUDA 12 or later is needed",
                        file, symbols[i].name);
        }
    }
    return true;
}

// NOLINTBEGIN(performance-no-int-to-ptr): ELF's tables hold addresses as integers
void library_redirect(void *library, const char *name, void (*replacement)(void)) {
    struct link_map *map = NULL;
    uintptr_t table[DT_NUM] = {0}, page = (uintptr_t)getpagesize();
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag < DT_NUM)
            table[entry->d_tag] = entry->d_un.d_ptr;
    const ElfW(Rela) *calls = (const ElfW(Rela) *)table[DT_JMPREL];
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)table[DT_SYMTAB];
    for (size_t i = 0; i < table[DT_PLTRELSZ] / sizeof *calls; i++) {
        const char *called =
            (char *)table[DT_STRTAB] + symbols[ELF64_R_SYM(calls[i].r_info)].st_name;
        uintptr_t slot = map->l_addr + calls[i].r_offset;
        if (string_equal(called, name) &&
            mprotect((void *)(slot - slot % page), page, PROT_READ | PROT_WRITE) == 0)
            memcpy((void *)slot, (const void *)&replacement, sizeof replacement);
    }
}
// NOLINTEND(performance-no-int-to-ptr)
