#include "export/formats.h"

const char *const export_format_names[] = {"header", "library", "json", "csv",
                                           "python", "vllm",    NULL};
ExportWriter *const export_writers[] = {export_header, export_library, export_json,
                                        export_csv,    export_python,  export_vllm};
