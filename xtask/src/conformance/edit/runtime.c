/* A stand-in for the HIP and OpenMP runtimes. It parses whatever is registered with it, aborts on
 * anything malformed, and prints each image for the GPU in $STAND_IN_GPU. It runs no kernel. */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Weak, so that a static program links without it. */
__attribute__((weak)) size_t ZSTD_decompress(void *, size_t, const void *, size_t);

#define REQUIRE(condition) \
  do { if (!(condition)) { fprintf(stderr, "stand-in: not so: %s\n", #condition); abort(); } } while (0)

static uint64_t number(const unsigned char *bytes, size_t size) {
  uint64_t value = 0;
  memcpy(&value, bytes, size);
  return value;
}

/* FNV-1a over whole words, then over the bytes left. */
static uint64_t checksum(const unsigned char *bytes, uint64_t size) {
  uint64_t sum = 0xcbf29ce484222325, at = 0;
  for (; at + 8 <= size; at += 8) sum = (sum ^ number(bytes + at, 8)) * 0x100000001b3;
  for (; at < size; at++) sum = (sum ^ bytes[at]) * 0x100000001b3;
  return sum;
}

static void take_image(const unsigned char *image, uint64_t size, int is_wanted) {
  Elf64_Ehdr header;
  REQUIRE(size >= sizeof header);
  memcpy(&header, image, sizeof header);
  REQUIRE(!memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_machine == 224);
  REQUIRE(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) <= size);
  if (is_wanted) printf("image %lu %016lx\n", size, checksum(image, size));
  else printf("other\n");
}

static void take_bundle(const unsigned char *bundle) {
  if (!memcmp(bundle, "CCOB", 4)) {
    size_t version = number(bundle + 4, 2), width = version == 3 ? 8 : 4, header = 16 + 2 * width;
    REQUIRE(version >= 2 && version <= 3 && number(bundle + 6, 2) == 1 && ZSTD_decompress);
    uint64_t total = number(bundle + 8, width), size = number(bundle + 8 + width, width);
    unsigned char *plain = malloc(size);
    REQUIRE(ZSTD_decompress(plain, size, bundle + header, total - header) == size);
    take_bundle(plain);
    free(plain);
    return;
  }
  REQUIRE(!memcmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24));
  const char *gpu = getenv("STAND_IN_GPU");
  const unsigned char *row = bundle + 32;
  printf("bundle\n");
  for (uint64_t left = number(bundle + 24, 8); left; left--) {
    uint64_t offset = number(row, 8), size = number(row + 8, 8), length = number(row + 16, 8);
    const char *id = (const char *)row + 24;
    int is_wanted = length > strlen(gpu) && !memcmp(id + length - strlen(gpu), gpu, strlen(gpu));
    if (memcmp(id, "host-", 5)) take_image(bundle + offset, size, is_wanted);
    row += 24 + length;
  }
}

struct wrapper { uint32_t magic, version; const unsigned char *bundle; };

void *__hipRegisterFatBinary(struct wrapper *wrapper) {
  REQUIRE(wrapper->magic == 0x48495046 && wrapper->version == 1);
  take_bundle(wrapper->bundle);
  return wrapper;
}

void __hipRegisterFunction(void *handle, void *stub, char *name) {
  REQUIRE(handle && stub);
  printf("kernel %s\n", name);
}

void __hipRegisterVar(void) {}
void __hipUnregisterFatBinary(void) {}
int __hipPopCallConfiguration(void) { abort(); }
int hipLaunchKernel(void) { abort(); }

struct record { const unsigned char *start, *end; void *entries[2]; };
struct descriptor { int count; struct record *records; };

/* These images have no label, so $STAND_IN_GPU is the machine number of the ELF flags. */
void __tgt_register_lib(struct descriptor *descriptor) {
  printf("bundle\n");
  for (struct record *it = descriptor->records; it < descriptor->records + descriptor->count; it++)
    take_image(it->start, it->end - it->start, it->start[48] == atoi(getenv("STAND_IN_GPU")));
}

#ifdef SHARED
/* For the fixtures, which were linked without the C library. */
int atexit(void (*function)(void)) { return 0; }
#endif
