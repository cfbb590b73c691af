// Doubles each element of an array, with two faults for `gcnkit lint` to find.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"

.text
.globl scale
.type scale, @function
.p2align 8
scale:
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v0, 2, v0
  s_waitcnt lgkmcnt(0)
  global_load_dword v1, v0, s[2:3]
  v_add_f32 v1, v1, v1
  v_readfirstlane_b32 s4, v1
  global_store_dword v0, v1, s[2:3]
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel scale
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 2
  .amdhsa_next_free_sgpr 5
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
