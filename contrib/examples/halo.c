/*
 * Heat spreading on a torus: a 2-D halo exchange, overlapped with the computation.
 *
 *     weft-run -n 6 ./halo
 *
 * Each rank has a tile. In each step it sends its four edges as Longs, computes the inside while
 * they travel, and then the rim. At the end it compares its tile with a serial run, bit for bit.
 */
#include "example.h"

#include <inttypes.h>
#include <stdio.h>

#define TILE 64
#define STEPS 50
#define EDGE 1 /* the handler */

enum side {
    NORTH,
    SOUTH,
    WEST,
    EAST,
    SIDES
};

/* From a tile, the way to its neighbour on each side. Side s faces that neighbour's side s ^ 1. */
static const struct {
    int down;
    int right;
} way[SIDES] = {{-1, 0}, {1, 0}, {0, -1}, {0, 1}};

typedef double tile_t[TILE + 2][TILE + 2]; /* with a halo of the neighbours' cells */
typedef double edge_t[TILE];

struct rank {
    weft_t *w;
    weft_ep_t *ep;
    int rows, columns; /* of tiles */
    int row, column;
    /* A neighbour may be one step ahead, so all these are kept for odd and even steps. */
    tile_t tiles[2];
    edge_t (*inbox)[SIDES]; /* the segment */
    int arrived[2];
};

static int wrap(int index, int size)
{
    return (index + size) % size;
}

static double first_heat(int y, int x)
{
    return (y * 31 + x * 17) % 101;
}

static double next_heat(double self, double north, double south, double west, double east)
{
    return (self + north + south + west + east) / 5;
}

static void update(tile_t to, tile_t from, int y, int x)
{
    to[y][x] =
        next_heat(from[y][x], from[y - 1][x], from[y + 1][x], from[y][x - 1], from[y][x + 1]);
}

/* Cell i along a side: at depth 0 it is in the halo, and at depth 1 on the tile's own rim. */
static double *along(tile_t tile, enum side side, int depth, int i)
{
    int line = side == NORTH || side == WEST ? depth : TILE + 1 - depth;
    return side == NORTH || side == SOUTH ? &tile[line][i + 1] : &tile[i + 1][line];
}

static void on_edge(weft_msg_t *msg, void *user)
{
    struct rank *r = user;
    r->arrived[msg->args[0]]++;
}

static void step(struct rank *r, uint32_t parity)
{
    tile_t *from = &r->tiles[parity];
    tile_t *to = &r->tiles[!parity];
    edge_t outbox[SIDES];
    weft_op_t *sent[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        for (int i = 0; i < TILE; i++)
            outbox[side][i] = *along(*from, side, 1, i);
        int neighbour = wrap(r->row + way[side].down, r->rows) * r->columns +
                        wrap(r->column + way[side].right, r->columns);
        size_t offset = (parity * SIDES + (side ^ 1)) * sizeof(edge_t);
        check(weft_am_request_long(r->ep, neighbour, EDGE, &parity, 1, outbox[side], sizeof(edge_t),
                                   offset, 0, &sent[side]));
    }

    for (int y = 2; y < TILE; y++) {
        for (int x = 2; x < TILE; x++)
            update(*to, *from, y, x);
        check(weft_progress(r->w)); /* some transports move only while we are in Weft */
    }

    while (r->arrived[parity] < SIDES)
        check(weft_wait(r->w, WEFT_FOREVER));
    r->arrived[parity] = 0;
    for (enum side side = 0; side < SIDES; side++) {
        for (int i = 0; i < TILE; i++)
            *along(*from, side, 0, i) = r->inbox[parity][side][i];
        check(weft_op_wait(&sent[side], WEFT_FOREVER));
    }
    for (int i = 1; i <= TILE; i++) {
        update(*to, *from, 1, i);
        update(*to, *from, TILE, i);
        update(*to, *from, i, 1);
        update(*to, *from, i, TILE);
    }
}

/* Runs the whole grid here, and counts the cells of this rank's tile that differ from it. */
static uint64_t compare_with_serial(const struct rank *r)
{
    int height = r->rows * TILE;
    int width = r->columns * TILE;
    double(*grids)[height][width] = allocate(2, sizeof *grids);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            grids[0][y][x] = first_heat(y, x);
    for (int i = 0; i < STEPS; i++) {
        double(*from)[width] = grids[i % 2];
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                grids[(i + 1) % 2][y][x] = next_heat(
                    from[y][x], from[wrap(y - 1, height)][x], from[wrap(y + 1, height)][x],
                    from[y][wrap(x - 1, width)], from[y][wrap(x + 1, width)]);
    }
    uint64_t wrong = 0;
    for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++)
            wrong += r->tiles[STEPS % 2][y + 1][x + 1] !=
                     grids[STEPS % 2][r->row * TILE + y][r->column * TILE + x];
    free(grids);
    return wrong;
}

/* Arranges the ranks as near to a square as their number allows. */
static void lay_out(struct rank *r)
{
    int ranks = weft_size(r->w);
    r->rows = 1;
    for (int rows = 2; rows * rows <= ranks; rows++)
        if (ranks % rows == 0)
            r->rows = rows;
    r->columns = ranks / r->rows;
    r->row = weft_rank(r->w) / r->columns;
    r->column = weft_rank(r->w) % r->columns;
    for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++)
            r->tiles[0][y + 1][x + 1] = first_heat(r->row * TILE + y, r->column * TILE + x);
}

int main(void)
{
    static struct rank r;
    void *segment;
    check(weft_init(&r.w, NULL));
    lay_out(&r);
    check(weft_ep_create(r.w, &r.ep));
    check(weft_segment_alloc(r.ep, 2 * sizeof *r.inbox, &segment));
    r.inbox = segment;
    check(weft_am_register(r.ep, EDGE, on_edge, &r));
    check(weft_ep_enable(r.ep));

    for (uint32_t i = 0; i < STEPS; i++)
        step(&r, i % 2);
    check(weft_flush(r.ep));

    uint64_t wrong = compare_with_serial(&r);
    check(weft_allreduce(r.ep, &wrong, &wrong, 1, WEFT_NUMBER_UINT64, WEFT_REDUCE_SUM, NULL));
    if (weft_rank(r.w) == 0)
        printf("%d steps on %d x %d tiles: %" PRIu64 " cells differ from the serial result\n",
               STEPS, r.rows, r.columns, wrong);
    check(weft_finalize(r.w));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
