#!lua flags=allow-oom
-- Tells the worker that someone waits for a refresh up to an entry, of everyone if ARGV[2] is 1.
-- allow-oom: else waiting could take an hour when Redis is full.
return redis.call('XADD', KEYS[1], 'MAXLEN', 16, '*', 'until', ARGV[1], 'everyone', ARGV[2])
