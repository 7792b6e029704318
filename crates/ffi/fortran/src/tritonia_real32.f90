!> Adds the procedures for `real32` arrays to the network.
module tritonia_real32
  use, intrinsic :: iso_fortran_env, only: wp => real32, real64
  use tritonia_arrays, only: array_view, no_array, view
  use tritonia_c, only: report, tritonia_apply_gradient, tritonia_get_parameters, tritonia_set_parameters
  use tritonia_calls, only: model_with_calls
  use tritonia_model, only: to_change
  implicit none (type, external)
  private
  public :: typed

  type, extends(model_with_calls) :: typed
  contains
    procedure, private :: predict32 => predict, vjp32 => vjp, jvp32 => jvp, jacobian32 => jacobian
    procedure, private :: train32 => train, train_step32 => train_step, test32 => test
    procedure, private :: get_params32 => get_params, set_params32 => set_params, update32 => update
    generic :: predict => predict32
    generic :: vjp => vjp32
    generic :: jvp => jvp32
    generic :: jacobian => jacobian32
    generic :: train => train32
    generic :: train_step => train_step32
    generic :: test => test32
    generic :: get_params => get_params32
    generic :: set_params => set_params32
    generic :: update => update32
  end type typed

contains

  include "tritonia_typed.inc"

end module tritonia_real32
