#pragma once

#define TILETUNE_VERSION "0.1.0"
