// Runs each kernel of a program on the host, with a coroutine for each work-item.
//
// It reads `input`, and prints a line for each kernel. For each wave size W it writes the output
// to NAME.W.out, the source line of each dword to NAME.W.lines, and the probes to NAME.W.probes.
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "common.h"

#define MOST_ITEMS 1024
#define STACK (256 << 10)

struct item *item;
struct triple group;
const struct kernel *kernel;
u32 wave_size;

static struct item items[MOST_ITEMS];
static ucontext_t scheduler, contexts[MOST_ITEMS];
static char stacks[MOST_ITEMS][STACK], is_done[MOST_ITEMS];
static u32 input[MOST_ITEMS * INPUTS], offered[MOST_ITEMS], *output, *lines;
static FILE *probes;

void barrier(void) { swapcontext(&contexts[item - items], &scheduler); }

void put(u32 *slot, u32 value, u32 line) {
  if ((slot - output) / SLOTS != GLOBAL_ID)
    abort();
  *slot = value, lines[slot - output] = line;
}

u32 exchange(u32 value, u32 lane) {
  offered[LOCAL_ID] = value;
  barrier();
  u32 result = offered[LOCAL_ID / wave_size * wave_size + lane % wave_size];
  barrier();
  return result;
}

// A line for the probe, then the variables of each call and the call itself, innermost first.
void probe(u32 line) {
  fprintf(probes, "probe %u %u\n", GLOBAL_ID, line);
  for (struct watch *watch = item->watches; watch; watch = watch->outer) {
    if (watch->name)
      fprintf(probes, "variable %s %s ", watch->name, watch->layout);
    else
      fprintf(probes, "call %s", watch->function);
    for (u32 at = 0; at < watch->size; at++)
      fprintf(probes, "%02x", ((const u8 *)watch->address)[at]);
    fputc('\n', probes);
  }
}

static void start(void) {
  kernel->entry(input, output);
  is_done[item - items] = 1;
}

static struct triple split(u32 flat, struct triple size) {
  return (struct triple){flat % size.x, flat / size.x % size.y, flat / size.x / size.y};
}

static u32 volume(struct triple size) { return size.x * size.y * size.z; }

static void run_group(void) {
  u32 count = volume(kernel->size);
  for (u32 index = 0; index < count; index++) {
    items[index] = (struct item){split(index, kernel->size), 0};
    is_done[index] = 0;
    getcontext(&contexts[index]);
    contexts[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK};
    contexts[index].uc_link = &scheduler;
    makecontext(&contexts[index], start, 0);
  }
  for (u32 left = count; left;)
    for (u32 index = 0; index < count; index++)
      if (!is_done[index]) {
        item = &items[index];
        swapcontext(&scheduler, &contexts[index]);
        left -= is_done[index];
      }
}

static FILE *create(const char *extension) {
  char name[256];
  snprintf(name, sizeof name, "%s.%u.%s", kernel->name, wave_size, extension);
  return fopen(name, "w");
}

void run(const struct kernel *which) {
  kernel = which;
  if (!fread(input, sizeof input, 1, fopen("input", "r")))
    abort();
  u32 slots = volume(kernel->groups) * volume(kernel->size) * SLOTS;
  for (wave_size = 32; wave_size <= 64; wave_size *= 2) {
    output = calloc(slots, 4), lines = calloc(slots, 4), probes = create("probes");
    for (u32 flat = 0; flat < volume(kernel->groups); flat++) {
      group = split(flat, kernel->groups);
      run_group();
    }
    fwrite(output, 4, slots, create("out"));
    fwrite(lines, 4, slots, create("lines"));
  }
  printf("%s %d %u %u %u %u %u %u\n", kernel->name, kernel->is_case, GROUPS(x), GROUPS(y),
         GROUPS(z), SIZE(x), SIZE(y), SIZE(z));
}

// The kernels have run by now, as constructors.
int main(void) { return 0; }
