// The native side of common.h.
#define KERNEL static void
#define LOCAL
#define SHARED static

struct triple {
  u32 x, y, z;
};
struct kernel {
  const char *name;
  void (*entry)(const u32 *, u32 *);
  int is_case;
  struct triple groups, size;
};
// `layout` has a letter for each member, as Python's struct module spells them, and repeats.
struct watch {
  const char *function, *name, *layout;
  const void *address;
  u32 size;
  struct watch *outer;
};
struct item {
  struct triple index;
  struct watch *watches;
};

extern struct item *item;
extern struct triple group;
extern const struct kernel *kernel;
extern u32 wave_size;

void run(const struct kernel *);
void barrier(void);
void put(u32 *slot, u32 value, u32 line);
void probe(u32 line);
// What `lane` of this wave gave for `value`. The whole work-group must call it.
u32 exchange(u32 value, u32 lane);

static inline void unwatch(struct watch *watch) { item->watches = watch->outer; }

#define ITEM(axis) item->index.axis
#define GROUP(axis) group.axis
#define SIZE(axis) kernel->size.axis
#define GROUPS(axis) kernel->groups.axis
#define WAVE wave_size
#define BARRIER() barrier()
#define PUT(value) put(out++, (u32)(value), __LINE__)
#define PROBE probe(__LINE__)
#define LAYOUT(value)                                                                              \
  _Generic(value, i8: "b", u8: "B", i16: "h", u16: "H", i32: "i", u32: "I", i64: "q", u64: "Q",    \
           f16: "e", f32: "f", f64: "d")
#define PUSH(watcher, ...)                                                                         \
  __attribute__((cleanup(unwatch))) struct watch watcher = {__func__, __VA_ARGS__, item->watches}; \
  item->watches = &watcher
#define FRAME PUSH(frame_, 0, 0, 0, 0)
#define WATCH_AS(name, layout) PUSH(name##_watch, #name, layout, &name, sizeof name)
#define LIST(name, ...)                                                                            \
  __attribute__((constructor)) static void name##_run(void) {                                      \
    run(&(struct kernel){#name, name, __VA_ARGS__});                                               \
  }
