// Attention forward in plain C that compilers vectorise, with each tile of scores routed through
// FP32 or INT8 into one online softmax. The spec defines TILE_M and TILE_N (queries and keys of a
// tile), ROWS (queries that share each load) and INT8_SCORES.
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { HEAD_DIM = 128, COLUMNS = 32 }; // a block of ROWS by COLUMNS sums stays in registers
_Static_assert(TILE_M % ROWS == 0 && TILE_N % COLUMNS == 0, "tiles are made of whole blocks");

// INT8 codes are kept in 16 bits, the width at which every vector unit multiplies and adds pairs.
typedef int16_t Code;

// A tensor as the caller has it: [batch][head][token][channel], with strides in elements.
typedef struct {
    float *data;
    int64_t batch_stride, head_stride, token_stride, heads;
} Heads;

// Heads are counted over the whole batch.
static float *row_of(Heads tensor, int64_t head, int64_t token) {
    return tensor.data + head / tensor.heads * tensor.batch_stride +
           head % tensor.heads * tensor.head_stride + token * tensor.token_stride;
}

static int smaller(int a, int b) {
    return a < b ? a : b;
}

static int tiles_of(int length, int tile) {
    return (length + tile - 1) / tile;
}

// ---- Before attending: the routing mask, and the keys in the forms that the tiles need.

// routes[query tile][word]: a set bit keeps a key tile in FP32. That is each tile with one of the
// first `sink` keys, or with a key closer than `band` to one of the queries.
void build_routes(uint32_t *routes, int length, int band, int sink) {
    int key_tiles = tiles_of(length, TILE_N), words = tiles_of(key_tiles, 32);
    for (int first_query = 0; first_query < length; first_query += TILE_M, routes += words) {
        memset(routes, 0, (size_t)words * sizeof *routes);
        for (int tile = 0; tile < key_tiles; tile++) {
            int first_key = tile * TILE_N;
            int near = band > 0 && first_query - (first_key + TILE_N - 1) < band &&
                       first_key - (first_query + TILE_M - 1) < band;
            routes[tile / 32] |= (uint32_t)(near || first_key < sink) << tile % 32;
        }
    }
}

// Returns the row's scale.
static float quantise_row(Code *restrict codes, const float *restrict row) {
    float largest = 1e-20f;
    for (int d = 0; d < HEAD_DIM; d++)
        largest = fabsf(row[d]) > largest ? fabsf(row[d]) : largest;
    for (int d = 0; d < HEAD_DIM; d++)
        codes[d] = (Code)(row[d] * (127 / largest) + (row[d] < 0 ? -0.5f : 0.5f));
    return largest / 127;
}

// Each head is padded with zero keys to whole tiles. `transposed` is [tile][channel][key].
void prepare_keys(float *transposed, Code *codes, float *scales, Heads k, int kv_heads,
                  int length) {
    static const float no_key[HEAD_DIM];
    int padded = tiles_of(length, TILE_N) * TILE_N;
    for (size_t row = 0; row < (size_t)kv_heads * padded; row++) {
        size_t head = row / padded, key = row % padded;
        const float *source = key < (size_t)length ? row_of(k, head, key) : no_key;
        for (int d = 0; d < HEAD_DIM; d++)
            transposed[(row / TILE_N * HEAD_DIM + d) * TILE_N + row % TILE_N] = source[d];
        if (INT8_SCORES)
            scales[row] = quantise_row(codes + row * HEAD_DIM, source);
    }
}

// ---- One tile of queries.

typedef struct {
    _Alignas(64) float rows[TILE_M][HEAD_DIM]; // scaled so that scores are powers of two
    Code codes[TILE_M][HEAD_DIM];
    float scores[TILE_M][TILE_N];
    float output[TILE_M][HEAD_DIM];
    float scale[TILE_M], maximum[TILE_M], sum[TILE_M];
} Queries;

static void load_queries(Queries *queries, const float *q, int64_t stride, int count) {
    const float to_log2 = 1.44269504f / sqrtf(HEAD_DIM);
    memset(queries, 0, sizeof *queries);
    for (int i = 0; i < TILE_M; i++) {
        for (int d = 0; i < count && d < HEAD_DIM; d++)
            queries->rows[i][d] = q[i * stride + d] * to_log2;
        if (INT8_SCORES)
            queries->scale[i] = quantise_row(queries->codes[i], queries->rows[i]);
        queries->maximum[i] = -1e30f;
    }
}

// c += a b, where a is TILE_M by `depth` and b is `depth` by `width`.
static inline void multiply_add(float *restrict c, const float *restrict a, int a_stride,
                                const float *restrict b, int64_t b_stride, int depth, int width) {
    for (int column = 0; column < width; column += COLUMNS) {
        for (int row = 0; row < TILE_M; row += ROWS) {
            float sums[ROWS][COLUMNS] = {{0}};
            for (int step = 0; step < depth; step++)
#pragma GCC unroll 8
                for (int i = 0; i < ROWS; i++)
#pragma omp simd
                    for (int j = 0; j < COLUMNS; j++)
                        sums[i][j] +=
                            a[(row + i) * a_stride + step] * b[step * b_stride + column + j];
            for (int i = 0; i < ROWS; i++)
                for (int j = 0; j < COLUMNS; j++)
                    c[(row + i) * width + column + j] += sums[i][j];
        }
    }
}

static void score_in_fp32(Queries *queries, const float *transposed) {
    memset(queries->scores, 0, sizeof queries->scores);
    multiply_add(queries->scores[0], queries->rows[0], HEAD_DIM, transposed, TILE_N, HEAD_DIM,
                 TILE_N);
}

static void score_in_int8(Queries *restrict queries, const Code *restrict codes,
                          const float *restrict scales) {
    for (int i = 0; i < TILE_M; i++) {
        for (int j = 0; j < TILE_N; j++) {
            int32_t dot = 0;
            for (int d = 0; d < HEAD_DIM; d++)
                dot += queries->codes[i][d] * codes[j * HEAD_DIM + d];
            queries->scores[i][j] = (float)dot * queries->scale[i] * scales[j];
        }
    }
}

// 2^x for x <= 0, to about 2e-7, and exactly 0 far below. Unlike exp2f, it vectorises.
static inline float power_of_two(float x) {
    float clamped = x < -127 ? -127 : x;
    int32_t whole = (int32_t)(clamped - 0.5f), bits = (whole + 127) << 23;
    float rest = (clamped - (float)whole) * 0.69314718f, power;
    memcpy(&power, &bits, sizeof power);
    float series =
        1 +
        rest * (1 + rest * (1.f / 2 +
                            rest * (1.f / 6 +
                                    rest * (1.f / 24 + rest * (1.f / 120 + rest * (1.f / 720))))));
    return power * series;
}

// Turns a row's first `visible` scores into probabilities, and the rest into zeros.
static void absorb_row(Queries *queries, int i, int visible) {
    float *restrict scores = queries->scores[i];
    for (int j = visible > 0 ? visible : 0; j < TILE_N; j++)
        scores[j] = -INFINITY;
    float top = queries->maximum[i], sum = 0;
#pragma omp simd reduction(max : top)
    for (int j = 0; j < TILE_N; j++)
        top = scores[j] > top ? scores[j] : top;
#pragma omp simd reduction(+ : sum)
    for (int j = 0; j < TILE_N; j++) {
        scores[j] = power_of_two(scores[j] - top);
        sum += scores[j];
    }
    float correction = power_of_two(queries->maximum[i] - top);
    queries->maximum[i] = top;
    queries->sum[i] = queries->sum[i] * correction + sum;
    for (int d = 0; correction != 1 && d < HEAD_DIM; d++)
        queries->output[i][d] *= correction;
}

void attention(Heads o, Heads q, Heads v, const float *transposed, const Code *codes,
               const float *scales, const uint32_t *routes, int heads, int heads_per_kv, int length,
               int causal) {
    int key_tiles = tiles_of(length, TILE_N);
    Queries queries;
    for (size_t head = 0; head < (size_t)heads; head++) {
        size_t kv_head = head / heads_per_kv;
        for (int first_query = 0; first_query < length; first_query += TILE_M) {
            const uint32_t *route = routes + first_query / TILE_M * tiles_of(key_tiles, 32);
            int count = smaller(TILE_M, length - first_query);
            load_queries(&queries, row_of(q, head, first_query), q.token_stride, count);

            for (int tile = 0; tile * TILE_N < (causal ? first_query + count : length); tile++) {
                int first_key = tile * TILE_N, keys = smaller(TILE_N, length - first_key);
                size_t stored = (kv_head * key_tiles + tile) * TILE_N;
                if (INT8_SCORES && !(route[tile / 32] >> tile % 32 & 1))
                    score_in_int8(&queries, codes + stored * HEAD_DIM, scales + stored);
                else
                    score_in_fp32(&queries, transposed + stored * HEAD_DIM);
                for (int i = 0; i < TILE_M; i++)
                    absorb_row(&queries, i,
                               causal ? smaller(keys, first_query + i + 1 - first_key) : keys);
                multiply_add(queries.output[0], queries.scores[0], TILE_N,
                             row_of(v, kv_head, first_key), v.token_stride, keys, HEAD_DIM);
            }
            float *rows = row_of(o, head, first_query);
            for (int i = 0; i < count; i++)
                for (int d = 0; d < HEAD_DIM; d++)
                    rows[i * o.token_stride + d] = queries.output[i][d] / queries.sum[i];
        }
    }
}
