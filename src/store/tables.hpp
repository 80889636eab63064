#pragma once

// The history's tables, and what both its writer and its readers do with them.

#include "store/block.hpp"
#include "store/database.hpp"

namespace gpuvet::store {

extern const Schema history_schema;

// Throws Unreadable.
Streams read_block(Database& database, int64_t block);
// Replaces a block's chunks with one that is compressed. Call these within a transaction.
void seal_block(Database& database, int64_t block);
void delete_block(Database& database, int64_t block);

}  // namespace gpuvet::store
