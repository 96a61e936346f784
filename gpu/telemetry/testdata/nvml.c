// A stand-in for libnvidia-ml.so.1 with two busy cards, which draw 300 W and 301 W. With OLD_DRIVER it
// lacks the functions that old drivers lack. testdata/nvidia-smi describes the same cards.
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { OK = 0, NOT_FOUND = 6, TOO_SMALL = 7, WRONG_VERSION = 25, CARDS = 2 };
#define MIB (1ULL << 20)

typedef unsigned long long u64;
typedef struct { unsigned index; const char *uuid; } card;
typedef struct { u64 total, free, used; } memory;
typedef struct { unsigned version; u64 total, reserved, free, used; } memory_v2;
typedef struct { unsigned gpu, memory; } utilization;
typedef struct { unsigned pid; u64 used; unsigned gpu_instance, compute_instance; } process;

static card cards[CARDS] = {{0, "GPU-aaaa-0000"}, {1, "GPU-bbbb-1111"}};

static int put(char *out, unsigned size, const char *text) { snprintf(out, size, "%s", text); return OK; }

int nvmlInit_v2(void) { return OK; }
const char *nvmlErrorString(int status) { return status == NOT_FOUND ? "Not Found" : "Unknown Error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return put(out, size, "570.86.15"); }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = CARDS; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, card **out) { *out = &cards[index]; return OK; }
int nvmlDeviceGetIndex(card *c, unsigned *index) { *index = c->index; return OK; }
int nvmlDeviceGetUUID(card *c, char *out, unsigned size) { return put(out, size, c->uuid); }
int nvmlDeviceGetName(card *c, char *out, unsigned size) { return put(out, size, "NVIDIA H100 80GB HBM3"); }
int nvmlDeviceGetMemoryInfo(card *c, memory *out) { *out = (memory){81559 * MIB, 11059 * MIB, 70500 * MIB}; return OK; }
int nvmlDeviceGetUtilizationRates(card *c, utilization *out) { *out = (utilization){90, 40}; return OK; }
int nvmlDeviceGetPowerUsage(card *c, unsigned *milliwatts) { *milliwatts = (300 + c->index) * 1000; return OK; }
int nvmlDeviceGetClockInfo(card *c, int clock, unsigned *mhz) { *mhz = clock == 1 ? 1980 : clock == 2 ? 2619 : 1; return OK; }
int nvmlDeviceGetTemperature(card *c, int sensor, unsigned *celsius) { *celsius = 61; return OK; }

int nvmlDeviceGetHandleByUUID(const char *uuid, card **out) {
	for (int i = 0; i < CARDS; i++)
		if (strcmp(uuid, cards[i].uuid) == 0) { *out = &cards[i]; return OK; }
	return NOT_FOUND;
}

int nvmlDeviceGetComputeRunningProcesses_v3(card *c, unsigned *count, process *out) {
	unsigned room = *count;
	*count = c->index == 1 ? 2 : 0;
	if (room < *count) return TOO_SMALL;
	for (unsigned i = 0; i < *count; i++) out[i] = (process){4242 + i, MIB, 0, 0};
	return OK;
}

#ifdef OLD_DRIVER
int nvmlDeviceGetCurrentClocksThrottleReasons(card *c, u64 *mask) { *mask = 0x20; return OK; }
#else
int nvmlDeviceGetCurrentClocksEventReasons(card *c, u64 *mask) { *mask = 0x4; return OK; }

int nvmlDeviceGetMemoryInfo_v2(card *c, memory_v2 *out) {
	if (out->version != (sizeof *out | 2 << 24)) return WRONG_VERSION;
	*out = (memory_v2){out->version, 81559 * MIB, 500 * MIB, 11059 * MIB, 70000 * MIB};
	return OK;
}

int nvmlDeviceGetTotalEnergyConsumption(card *c, u64 *millijoules) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	*millijoules = (300 + c->index) * (now.tv_sec * 1000ULL + now.tv_nsec / 1000000);
	return OK;
}
#endif
