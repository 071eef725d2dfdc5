// What the CuPy back end cannot write as an element-wise formula. Every kernel takes the number of threads first.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned long long u64;
typedef long long i64;

#define ELEMENT(i, count)                                 \
    const int i = blockIdx.x * blockDim.x + threadIdx.x; \
    if (i >= count) return

// A strided array of three axes, copied byte by byte, because a GPU cannot read a float at an odd address.
extern "C" __global__ void unpack(int count, int bytes, int rows, int columns, int plane_step, int row_step,
                                  int column_step, const u8* strided, u8* packed) {
    ELEMENT(i, count);
    const i64 line = i / columns;
    const u8* element = strided + line / rows * plane_step + line % rows * row_step + (i64)(i % columns) * column_step;
    for (int byte = 0; byte < bytes; ++byte) packed[(i64)i * bytes + byte] = element[byte];
}

// Sums. Each thread takes every so many elements, and adds its share to the totals.

extern "C" __global__ void count_true(int threads, int count, const bool* wanted, int* total) {
    ELEMENT(first, threads);
    int share = 0;
    for (int i = first; i < count; i += threads) share += wanted[i];
    if (share) atomicAdd(total, share);
}

template <typename T>
__device__ void moments(int threads, int count, const bool* wanted, const float* as, const T* bs, double* totals) {
    ELEMENT(first, threads);
    double sums[6] = {}, least = 1e300, greatest = 0;
    for (int i = first; i < count; i += threads) {
        if (!wanted[i]) continue;
        const double a = as[i], b = bs[i], terms[6] = {1, a, b, a * a, b * b, a * b};
        for (int k = 0; k < 6; ++k) sums[k] += terms[k];
        least = min(least, a);
        greatest = max(greatest, a);
    }
    if (!sums[0]) return;
    for (int k = 0; k < 6; ++k) atomicAdd(totals + k, sums[k]);
    // Numbers that are not negative have the order of their bits.
    atomicMin((u64*)totals + 6, (u64)__double_as_longlong(least));
    atomicMax((u64*)totals + 7, (u64)__double_as_longlong(greatest));
}

extern "C" __global__ void moments_uint8(int threads, int count, const bool* wanted, const float* as, const u8* bs,
                                         double* totals) {
    moments(threads, count, wanted, as, bs, totals);
}

extern "C" __global__ void moments_float32(int threads, int count, const bool* wanted, const float* as,
                                           const float* bs, double* totals) {
    moments(threads, count, wanted, as, bs, totals);
}

// From points to pixels.

extern "C" __global__ void splat_uint8(int count, const i64* pixel, const u8* keys, int* plane) {
    ELEMENT(i, count);
    if (keys[i]) atomicMax(plane + pixel[i], (int)keys[i]);
}

extern "C" __global__ void splat_uint16(int count, const i64* pixel, const u16* keys, int* plane) {
    ELEMENT(i, count);
    if (keys[i]) atomicMax(plane + pixel[i], (int)keys[i]);
}

// The greatest value under a footprint. `reach` holds, for each of its rows, how far it extends to the left and right.
template <typename T>
__device__ int greatest_around(int i, int height, int width, const T* plane, int rows, const int* reach) {
    const int x = i % width, top = i / width - rows / 2;
    int greatest = 0;
    for (int row = max(0, -top); row < min(rows, height - top); ++row) {
        const T* line = plane + (top + row) * width;
        const int last = min(width - 1, x + reach[2 * row + 1]);
        for (int at = max(0, x - reach[2 * row]); at <= last; ++at) greatest = max(greatest, (int)line[at]);
    }
    return greatest;
}

extern "C" __global__ void near(int count, const bool* wanted, const i64* pixel, int height, int width,
                                const u8* edges, int rows, const int* reach, bool* found) {
    ELEMENT(i, count);
    found[i] = wanted[i] && greatest_around(pixel[i], height, width, edges, rows, reach);
}

// One after the other, these two are a closing.
extern "C" __global__ void dilate_inverted(int count, int width, const int* plane, int rows, const int* reach,
                                           u8* result) {
    ELEMENT(i, count);
    result[i] = 255 - greatest_around(i, count / width, width, plane, rows, reach);
}

extern "C" __global__ void dilate_inverted_uint8(int count, int width, const u8* plane, int rows, const int* reach,
                                                 u8* result) {
    ELEMENT(i, count);
    result[i] = 255 - greatest_around(i, count / width, width, plane, rows, reach);
}

__device__ void paint_pixel(i64 i, const u8* image, u8 code, const u8* palette, u8* painted) {
    const u8* colour = code ? palette + 3 * code : image + 3 * i;
    for (int channel = 0; channel < 3; ++channel) painted[3 * i + channel] = colour[channel];
}

extern "C" __global__ void paint(int count, const u8* image, const u8* codes, const u8* palette, u8* painted) {
    ELEMENT(i, count);
    paint_pixel(i, image, codes[i], palette, painted);
}

extern "C" __global__ void paint_dots(int count, int width, const u8* image, const int* keys, int rows,
                                      const int* reach, const u8* palette, u8* painted) {
    ELEMENT(i, count);
    paint_pixel(i, image, greatest_around(i, count / width, width, keys, rows, reach), palette, painted);
}

extern "C" __global__ void grey(int count, const u8* bgr, u8* luma) {
    ELEMENT(i, count);
    const u8* pixel = bgr + 3LL * i;
    luma[i] = (pixel[0] * 3735 + pixel[1] * 19235 + pixel[2] * 9798 + (1 << 14)) >> 15;
}

// Canny in five passes. Hysteresis is a union-find over the ridge pixels, so the number of passes does not depend
// on the image and the host never has to ask whether it has converged.

// Sobel's L1 magnitude, times four, plus the direction: 0 horizontal, 1 vertical, 2 and 3 the diagonals.
extern "C" __global__ void canny_gradient(int count, int width, const u8* luma, u16* gradient) {
    ELEMENT(i, count);
    const int x = i % width, left = max(x - 1, 0), right = min(x + 1, width - 1);
    const u8* line = luma + (i - x);
    const u8* above = i >= width ? line - width : line;
    const u8* below = i + width < count ? line + width : line;
    const int dx = above[right] - above[left] + 2 * (line[right] - line[left]) + below[right] - below[left];
    const int dy = below[left] - above[left] + 2 * (below[x] - above[x]) + below[right] - above[right];
    const int across = max(dx, -dx), down = max(dy, -dy);
    const int tan22 = across * 13573, tan67 = tan22 + (across << 16);  // in 15-bit fixed point
    const int direction = (down << 15) < tan22 ? 0 : (down << 15) > tan67 ? 1 : (dx < 0) == (dy < 0) ? 2 : 3;
    gradient[i] = 4 * (across + down) + direction;
}

__device__ int magnitude(const u16* gradient, int count, int width, int x, int y) {
    return x < 0 || x >= width || y < 0 || y * width >= count ? 0 : gradient[y * width + x] / 4;
}

// Each ridge pixel above the low level starts as a set of its own; other pixels get -1.
extern "C" __global__ void canny_ridges(int count, int width, const u16* gradient, int low, int* parent,
                                        u8* strong) {
    ELEMENT(i, count);
    const int x = i % width, y = i / width, here = gradient[i] / 4, direction = gradient[i] % 4;
    const int dx = direction == 1 ? 0 : direction == 3 ? -1 : 1, dy = direction != 0;
    const int before = magnitude(gradient, count, width, x - dx, y - dy);
    const int after = magnitude(gradient, count, width, x + dx, y + dy);
    parent[i] = here > low && here > before && (direction < 2 ? here >= after : here > after) ? i : -1;
    strong[i] = 0;
}

__device__ int root(const volatile int* parent, int i) {
    for (int up = parent[i]; up != i; up = parent[i]) i = up;
    return i;
}

__device__ void unite(int* parent, int a, int b) {
    while (true) {
        a = root(parent, a);
        b = root(parent, b);
        if (a == b) return;
        const int high = max(a, b), low = min(a, b);
        a = atomicMin(parent + high, low);
        if (a == high) return;
        b = low;  // Another thread hung `high` under `a` first, so that set still has to meet `low`.
    }
}

extern "C" __global__ void canny_link(int count, int width, int* parent) {
    ELEMENT(i, count);
    if (parent[i] < 0) return;
    const int x = i % width;
    if (x > 0 && parent[i - 1] >= 0) unite(parent, i, i - 1);
    if (i < width) return;
    for (int dx = x > 0 ? -1 : 0; dx <= (x + 1 < width ? 1 : 0); ++dx)
        if (parent[i - width + dx] >= 0) unite(parent, i, i - width + dx);
}

extern "C" __global__ void canny_seed(int count, const u16* gradient, int high, int* parent, u8* strong) {
    ELEMENT(i, count);
    if (parent[i] < 0) return;
    const int top = root(parent, i);
    parent[i] = top;
    if (gradient[i] / 4 > high) strong[top] = 255;
}

extern "C" __global__ void canny_collect(int count, const int* parent, const u8* strong, u8* edges) {
    ELEMENT(i, count);
    edges[i] = parent[i] < 0 ? 0 : strong[parent[i]];
}
