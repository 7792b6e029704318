!> Adds the procedures for `real32` arrays to the network.
module tritonia_real32
  use, intrinsic :: iso_fortran_env, only: wp => real32, real64
  use tritonia_arrays, only: array_view, no_array, view
  use tritonia_c, only: report, to_c, tritonia_apply_gradient, tritonia_get_parameter, &
    tritonia_get_parameters, tritonia_set_parameters
  use tritonia_jobs, only: model_with_jobs
  use tritonia_model, only: to_change
  use tritonia_optimisers, only: optimiser_type
  implicit none (type, external)
  private
  public :: typed

  type, extends(model_with_jobs) :: typed
  contains
    procedure, private :: predict32 => predict, vjp32 => vjp, jvp32 => jvp, jacobian32 => jacobian
    procedure, private :: train32 => train, train_step32 => train_step, test32 => test
    procedure, private :: get_params32 => get_params, set_params32 => set_params, update32 => update
    procedure, private :: get_param32 => get_param, minimise32 => minimise, design32 => inverse_design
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
    generic :: get_param => get_param32
    generic :: minimise => minimise32
    generic :: inverse_design => design32
  end type typed

contains

  include "tritonia_typed.inc"

end module tritonia_real32
