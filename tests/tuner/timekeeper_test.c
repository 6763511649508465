#include "tests/support/harness.h"
#include "tuner/coordinator/timekeeper.h"

// One shape's checks seem to need all the time that is left, and another has not been tried.
typedef struct {
    BackendTraits traits;
    Spec spec;
    Budget budget;
    TargetTuner costly, untried;
    Timekeeper keeper;
} Scene;

static void step(Scene *scene, double left) {
    TargetTuner *tuners[] = {&scene->costly, &scene->untried};
    timekeeper_step(&scene->keeper, tuners, COUNT_OF(tuners), (TimeState){left, 60, 1, true});
}

static void end_searches_early(Scene *scene) {
    *scene = (Scene){.traits.runs_kernels = true, .spec.traits = &scene->traits};
    scene->costly = scene->untried = (TargetTuner){.budget = &scene->budget,
                                                   .space.spec = &scene->spec,
                                                   .takes_turns = true,
                                                   .searching = true,
                                                   .effort.share = 1};
    scene->costly.measured = 1;
    scene->costly.time = (TargetTime){
        {{0.001, false}}, 1, 1, .awaits_finals = true, .costs.reference = 100, .has_costs = true};
    step(scene, 50);
    assert_true(scene->untried.time.skips_default && !scene->untried.searching);
    scene->costly.finished = scene->untried.finished = true;
    assert_true(timekeeper_may_resume(&scene->keeper, &scene->untried));
}

TEST(a_shape_that_was_skipped_is_tried_if_the_finals_leave_time) {
    Scene scene;
    end_searches_early(&scene);
    step(&scene, 45);
    assert_true(scene.untried.searching && !scene.untried.time.skips_default);
    // Another round would not fit, so this one makes room for a waiting shape.
    assert_true(scene.costly.finished && !timekeeper_may_resume(&scene.keeper, &scene.costly));
}

TEST(no_shape_is_held_once_the_time_is_over) {
    Scene scene;
    end_searches_early(&scene);
    step(&scene, 0.1);
    assert_true(scene.untried.finished && !timekeeper_may_resume(&scene.keeper, &scene.untried));
}

RUN_TESTS(T(a_shape_that_was_skipped_is_tried_if_the_finals_leave_time),
          T(no_shape_is_held_once_the_time_is_over))
