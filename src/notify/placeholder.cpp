#include "notify/notify.hpp"
