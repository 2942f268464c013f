// Takes a time mark that no other kernel of ours follows.
KERNEL(mark_time, u32, 32, 1, (void)g; (void)a)
