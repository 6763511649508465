#ifndef TILETUNE_TYPES_1
#define TILETUNE_TYPES_1
/* What is within this guard is the same in every header, whichever tiletune wrote it. */

#if defined(__cplusplus) && __cplusplus >= 201402L
#define TILETUNE_DATA static constexpr
#define TILETUNE_FUNCTION static constexpr
#else
#define TILETUNE_DATA static const
#define TILETUNE_FUNCTION static inline
#endif

/* A member that is zero or null is not known. */
typedef struct tiletune_device {
    const char *name; /* as the driver gives it: "NVIDIA H100 80GB HBM3" */
    int arch;         /* the compute capability: 90 for 9.0 */
    int sm_count;
} tiletune_device;

typedef int tiletune_match;
#define TILETUNE_MATCH_NONE 0
#define TILETUNE_MATCH_EXACT 1     /* measured on this device and shape */
#define TILETUNE_MATCH_NEAREST 2   /* on this device, but on another shape */
#define TILETUNE_MATCH_SAME_ARCH 3 /* on another device of this architecture */
#define TILETUNE_MATCH_DEFAULT 4   /* the spec's default */

#define TILETUNE_ORIGIN_MEASURED 0
#define TILETUNE_ORIGIN_REPLAYED 1 /* from a recording: tiletune did not run or check it */
#define TILETUNE_ORIGIN_DEFAULT 2

/* The most that any launch needs. All but the workspace are zero on a CPU. */
typedef struct tiletune_resources {
    int registers, spill_bytes, threads;
    long long shared_bytes; /* dynamic */
    long long workspace_bytes;
} tiletune_resources;

/* What a spec's expressions may ask of a device; -1 where it is not known. */
typedef struct tiletune_limits {
    long long sm_count, max_shared, arch;
} tiletune_limits;

typedef struct tiletune_name {
    const char *name;
    int device, is_alias;
} tiletune_name;

/* A node leads to `next`, or to the one after if the key's magnitude is at least `cut`. One whose
 * `next` is negative is a leaf, which lists `cut` blocks of shapes from block ~next on. */
typedef struct tiletune_node {
    short key, cut;
    int next;
} tiletune_node;
#define TILETUNE_BLOCK 8

/* The shapes of one device that agree in all exact keys. An empty slot has no shapes. */
typedef struct tiletune_group {
    int first, count; /* among the targets */
    int axes, nodes;  /* where its grid's axes start, and the nodes of its cells */
} tiletune_group;

typedef struct tiletune_axis {
    int low, span, scale, stride;
} tiletune_axis;

typedef struct tiletune_hit {
    int row; /* -1 if there is none */
    int distance, same_shape;
} tiletune_hit;
#define TILETUNE_FAR (1 << 30)

TILETUNE_FUNCTION const char *tiletune_match_name(tiletune_match match) {
    return match == TILETUNE_MATCH_EXACT       ? "exact"
           : match == TILETUNE_MATCH_NEAREST   ? "nearest shape"
           : match == TILETUNE_MATCH_SAME_ARCH ? "same architecture"
           : match == TILETUNE_MATCH_DEFAULT   ? "default"
                                               : "none";
}

TILETUNE_FUNCTION int tiletune_compare_text(const char *a, const char *b) {
    if (!a || !b)
        return a ? 1 : -1;
    while (*a && *a == *b) {
        ++a;
        ++b;
    }
    return (unsigned char)*a - (unsigned char)*b;
}

TILETUNE_FUNCTION long long tiletune_fixed(double x) {
    return x > -4e12 && x < 4e12 ? (long long)(x * 1048576.0) : x < 0 ? -(1LL << 62) : 1LL << 62;
}

TILETUNE_FUNCTION unsigned long long tiletune_mix(unsigned long long hash, long long x) {
    return (hash + 1 + (unsigned long long)x) * 0x9e3779b97f4a7c15ULL;
}

TILETUNE_FUNCTION unsigned long long tiletune_mix_text(unsigned long long hash, const char *text) {
    for (; text && *text; ++text)
        hash = 31 * hash + (unsigned char)*text;
    return tiletune_mix(hash, 0);
}

TILETUNE_FUNCTION int tiletune_gap(int a, int b) {
    return a - b < 0 ? b - a : a - b;
}

TILETUNE_FUNCTION int tiletune_cell(const tiletune_axis *axis, int at) {
    int above = at > axis->low ? at - axis->low : 0;
    return (above < axis->span ? above : axis->span) * axis->scale >> 15;
}

/* About 256 (1 + log2 x), and 0 for 0: shapes are as far apart as the ratios of their keys. */
TILETUNE_FUNCTION int tiletune_magnitude(long long x) {
    unsigned long long size = x < 0 ? 0 - (unsigned long long)x : (unsigned long long)x;
    int bits = 0, part = 0;
    if (!size)
        return 0;
#ifdef __GNUC__
    bits = 64 - __builtin_clzll(size);
#else
    while (bits < 64 && size >> bits)
        ++bits;
#endif
    part = (int)((size << (64 - bits) >> 55) & 255);
    part += 256 * bits + (89 * part * (256 - part) >> 16);
    return x < 0 ? -part : part;
}

#define TILETUNE_DEVICE_UNKNOWN (-1)
#define TILETUNE_DEVICE_AMBIGUOUS (-2)

TILETUNE_FUNCTION int tiletune_find_device(const tiletune_device *asked,
                                           const tiletune_device *devices, int device_count,
                                           const tiletune_name *names, int name_count) {
    int by_hardware = asked && asked->arch && asked->sm_count, fitting = 0, first = 0, i = 0;
    if (!asked)
        return device_count == 1 ? 0 : TILETUNE_DEVICE_AMBIGUOUS;
    for (i = 0; i < device_count && (by_hardware || !asked->name); ++i)
        if ((!asked->arch || asked->arch == devices[i].arch) &&
            (!asked->sm_count || asked->sm_count == devices[i].sm_count) && !fitting++)
            first = i;
    for (i = 0; i < name_count && fitting != 1 && asked->name; ++i) {
        const tiletune_device *known = &devices[names[i].device];
        if ((!asked->arch || asked->arch == known->arch) &&
            (!asked->sm_count || asked->sm_count == known->sm_count || names[i].is_alias) &&
            !tiletune_compare_text(asked->name, names[i].name))
            return names[i].device;
    }
    if (!fitting)
        return TILETUNE_DEVICE_UNKNOWN;
    return fitting == 1 || by_hardware ? first : TILETUNE_DEVICE_AMBIGUOUS;
}

#endif
