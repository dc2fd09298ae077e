/* A release build aborts at a panic, so nothing reads these 3 MiB. */
SECTIONS { /DISCARD/ : { *(.eh_frame .gcc_except_table*) } } INSERT AFTER .text;
