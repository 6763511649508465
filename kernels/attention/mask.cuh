// The built-in masks. Under all of them a query sees one run of keys.
#pragma once

#include "mods.cuh"

// Keys are counted along a whole row of the batch. `first` and `end` never fall as queries rise.
struct View {
    int first, end;
    int origin;   // the first key of the query's sequence
    int position; // the key that the query is level with
    int query;

    DEVICE Place place(int batch, int head, int heads, i64 key, const ModInputs *inputs) const {
        return {batch,  head, heads, position - origin, int(key) - origin, query,
                origin, key,  inputs};
    }
};

// The reverse of a View: the run of queries that see one key. Its ends never fall as keys rise.
struct Audience {
    int first, end;
    int origin; // the first key of the key's sequence
    int lead;   // a query's position, less its number

    DEVICE Place place(int batch, int head, int heads, int query, int key) const {
        return {batch, head, heads, query + lead - origin, key - origin};
    }
};

// What a launch passes for a Mask, in the order of its members.
#define MASK_PARAMETERS                                                                            \
    const int *query_starts, const int *key_starts, int sequences, int length, int kv_length,      \
        int causal, int window
#define MASK_ARGUMENTS query_starts, key_starts, sequences, length, kv_length, causal, window

struct Mask {
    const int *query_starts, *key_starts; // [batch][sequences + 1], read only if PACKED
    int sequences, length, kv_length, causal, window;

    // The place in `starts` of a token's sequence.
    DEVICE int sequence_of(const int *starts, int batch, int token) const {
        int sequence = batch * (sequences + 1);
        for (int next = sequence + sequences; next - sequence > 1;) {
            int middle = (sequence + next) / 2;
            (__ldg(starts + middle) <= token ? sequence : next) = middle;
        }
        return sequence;
    }

    // A query past the end has the last one's view.
    DEVICE View view(int batch, int query) const {
        query = min(query, length - 1);
        int query_end = length, origin = 0, key_end = kv_length;
        if (PACKED) {
            int sequence = sequence_of(query_starts, batch, query);
            query_end = __ldg(query_starts + sequence + 1);
            origin = __ldg(key_starts + sequence);
            key_end = __ldg(key_starts + sequence + 1);
        }
        int position = query + key_end - query_end, reach = window ? window : 1 << 30;
        int first = max(origin, position - reach + 1);
        int end = max(first, min(key_end, position + (causal ? 1 : reach)));
        return {first, end, origin, position, query};
    }

    // A key past the end has the last one's audience.
    DEVICE Audience audience(int batch, int key) const {
        key = min(key, kv_length - 1);
        int first_query = 0, query_end = length, origin = 0, key_end = kv_length;
        if (PACKED) {
            int sequence = sequence_of(key_starts, batch, key);
            first_query = __ldg(query_starts + sequence);
            query_end = __ldg(query_starts + sequence + 1);
            origin = __ldg(key_starts + sequence);
            key_end = __ldg(key_starts + sequence + 1);
        }
        int lead = key_end - query_end, level = key - lead, reach = window ? window : 1 << 30;
        return {max(first_query, causal ? level : level - reach + 1),
                max(first_query, min(query_end, level + reach)), origin, lead};
    }
};
