// The image operations of the CuPy back end. One thread handles one element; every kernel takes the count first.

typedef unsigned char u8;
typedef unsigned short u16;

#define ELEMENT(i, count)                                 \
    const int i = blockIdx.x * blockDim.x + threadIdx.x; \
    if (i >= count) return

extern "C" __global__ void grey(int count, const u8* bgr, u8* luma) {
    ELEMENT(i, count);
    const u8* pixel = bgr + 3LL * i;
    luma[i] = (pixel[0] * 3735 + pixel[1] * 19235 + pixel[2] * 9798 + (1 << 14)) >> 15;
}

extern "C" __global__ void splat(int count, const int* pixel, const int* keys, int* plane) {
    ELEMENT(i, count);
    if (keys[i] > 0) atomicMax(plane + pixel[i], keys[i]);
}

extern "C" __global__ void paint(int count, const u8* image, const u8* codes, const u8* palette, u8* painted) {
    ELEMENT(i, count);
    const u8* colour = codes[i] ? palette + 3 * codes[i] : image + 3LL * i;
    for (int channel = 0; channel < 3; ++channel) painted[3LL * i + channel] = colour[channel];
}

// `reach` holds, for each row of the footprint, how far it extends to the left and to the right.
template <typename T>
__device__ void dilate(int i, int count, int width, const T* plane, int rows, const int* reach, T* grown) {
    const int x = i % width, top = i / width - rows / 2;
    int greatest = 0;
    for (int row = max(0, -top); row < min(rows, count / width - top); ++row) {
        const T* line = plane + (top + row) * width;
        const int last = min(width - 1, x + reach[2 * row + 1]);
        for (int at = max(0, x - reach[2 * row]); at <= last; ++at) greatest = max(greatest, (int)line[at]);
    }
    grown[i] = greatest;
}

extern "C" __global__ void dilate_uint8(int count, int width, const u8* plane, int rows, const int* reach, u8* grown) {
    ELEMENT(i, count);
    dilate(i, count, width, plane, rows, reach, grown);
}

extern "C" __global__ void dilate_uint16(int count, int width, const u16* plane, int rows, const int* reach, u16* grown) {
    ELEMENT(i, count);
    dilate(i, count, width, plane, rows, reach, grown);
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
extern "C" __global__ void canny_ridges(int count, int width, const u16* gradient, int low, int* parent) {
    ELEMENT(i, count);
    const int x = i % width, y = i / width, here = gradient[i] / 4, direction = gradient[i] % 4;
    const int dx = direction == 1 ? 0 : direction == 3 ? -1 : 1, dy = direction != 0;
    const int before = magnitude(gradient, count, width, x - dx, y - dy);
    const int after = magnitude(gradient, count, width, x + dx, y + dy);
    parent[i] = here > low && here > before && (direction < 2 ? here >= after : here > after) ? i : -1;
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
